package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/keyheat/keyheat/internal/batch"
	"github.com/keyheat/keyheat/internal/place"
	"github.com/keyheat/keyheat/internal/policy"
)

// A partialPost is the answer to a post with bad lines. Its good ones are safe, and must not be sent again.
type partialPost struct {
	Error    string `json:"error"`
	Accepted int    `json:"accepted"`
	Rejected int    `json:"rejected"`
}

func (h handlers) records(w http.ResponseWriter, r *http.Request) {
	p := h.Policy.Get()
	source, found := h.postedSource(w, r, p)
	if !found {
		return
	}
	text, read := readRecords(w, r)
	if !read {
		return
	}
	writer := batch.NewWriter(place.NewPlacer(source, p.Secret()))
	intake, err := writer.AddLines(text, source.Access.ThrottleStatuses, time.Now(), source.Horizon)
	if source.Collected() && intake.HasLoad {
		refuse(w, http.StatusConflict, "source %q is collected, so posts would count its requests twice: post only what was absorbed, or give posts a source of their own", source.Name)
		return
	}
	if err == nil {
		err = h.Post(r.Context(), source.Name, writer.Messages())
	}
	switch {
	case errors.Is(err, batch.ErrBusy):
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, "%v", err)
	case err != nil:
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusServiceUnavailable, "the records could not be stored: %v", err)
	case intake.Rejected > 0:
		respond(w, http.StatusBadRequest, partialPost{intake.Problem.Error(), intake.Accepted, intake.Rejected})
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

// postedSource answers the request itself if it names no source that takes posts.
func (h handlers) postedSource(w http.ResponseWriter, r *http.Request, p *policy.Policy) (*policy.Source, bool) {
	if h.Post == nil {
		refuse(w, http.StatusNotFound, "this command takes no records")
		return nil, false
	}
	source, found := namedSource(w, r, p)
	if found && source.Logged() && h.ReadsTopics {
		refuse(w, http.StatusConflict, "source %q reads access.topics: produce to those, or give posts a source with no topics", source.Name)
		return nil, false
	}
	return source, found
}

// namedSource answers the request itself if it names none of the policy's.
func namedSource(w http.ResponseWriter, r *http.Request, p *policy.Policy) (*policy.Source, bool) {
	name := r.URL.Query().Get("source")
	source, err := p.Source(name)
	switch {
	case err != nil && name == "":
		refuse(w, http.StatusBadRequest, "the policy has several sources: name one with ?source=")
	case err != nil:
		refuse(w, http.StatusNotFound, "the policy has no source %q", name)
	}
	return source, err == nil
}

// readRecords answers the request itself if the body cannot be read whole.
func readRecords(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	encoding := r.Header.Get("Content-Encoding")
	if !slices.Contains([]string{"", "identity", "gzip"}, encoding) {
		refuse(w, http.StatusUnsupportedMediaType, "send the records plain or gzipped")
		return nil, false
	}
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRecordsBytes))
	if err == nil && (encoding == "gzip" || bytes.HasPrefix(text, []byte("\x1f\x8b"))) {
		text, err = gunzip(w, text)
	}
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		refuse(w, http.StatusRequestEntityTooLarge, "the records are over the limit of %d MiB, which applies unzipped", maxRecordsBytes>>20)
	case err != nil:
		refuse(w, http.StatusBadRequest, "the body cannot be read, and none of it is kept: %v", err)
	}
	return text, err == nil
}

func gunzip(w http.ResponseWriter, zipped []byte) ([]byte, error) {
	text, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(http.MaxBytesReader(w, text, maxRecordsBytes))
}
