package web

import (
	"errors"
	"net/http"
	"slices"

	"github.com/keyheat/keyheat/internal/input/batch"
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
	if !slices.Contains([]string{"", "identity", "gzip"}, r.Header.Get("Content-Encoding")) {
		refuse(w, http.StatusUnsupportedMediaType, "send the records plain or gzipped")
		return
	}
	post, err := h.unpacker.unpack(r, source, p.Secret())
	if err != nil {
		refuseRecords(w, err)
		return
	}
	defer post.release()
	if post.HasLoad && (source.Collected() || (source.Logged() && h.ReadsTopics)) {
		refuse(w, http.StatusConflict, "source %q is collected or reads access.topics, so posts would count its requests twice: post only what was absorbed, or give posts a source of their own", source.Name)
		return
	}
	switch err := h.Post(r.Context(), source.Name, post.messages); {
	case err != nil:
		refuseRecords(w, err)
	case post.Rejected > 0:
		respond(w, http.StatusBadRequest, partialPost{post.Problem.Error(), post.Accepted, post.Rejected})
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func refuseRecords(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, errUnreadable):
		refuse(w, http.StatusBadRequest, "%v", err)
	case errors.Is(err, batch.ErrTooLarge):
		refuse(w, http.StatusRequestEntityTooLarge, "the records are over the limit of %d MiB unzipped, or %d MiB once parsed", maxRecordsBytes>>20, batch.MaxPostBytes>>20)
	case errors.Is(err, batch.ErrBusy):
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, "%v", err)
	default:
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusServiceUnavailable, "the records could not be stored: %v", err)
	}
}

// postedSource answers the request itself if it names no source that takes posts.
func (h handlers) postedSource(w http.ResponseWriter, r *http.Request, p *policy.Policy) (*policy.Source, bool) {
	if h.Post == nil {
		refuse(w, http.StatusNotFound, "this command takes no records")
		return nil, false
	}
	source, found := namedSource(w, r, p)
	if found && !source.TakesPosts() && h.ReadsTopics {
		refuse(w, http.StatusConflict, "source %q reads access.topics, and no rule of its has apply: produce to those, or give posts a source with no topics", source.Name)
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
