package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/content"
	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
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
	intake, stored := h.store(w, r, p, source, func(writer *batch.Writer, body []byte) (batch.Intake, error) {
		if otlp.IsProtobuf(body) {
			return batch.Intake{}, fmt.Errorf("%w: it is OTLP, which goes to /otlp/SOURCE", errUnreadable)
		}
		if kind := content.Kind(body); kind != "" {
			return batch.Intake{}, fmt.Errorf("%w: it is %s, and not lines of JSON", errUnreadable, kind)
		}
		return writer.AddLines(body, source.Access.ThrottleStatuses, time.Now(), source.Horizon)
	})
	switch {
	case !stored:
	case intake.Rejected > 0:
		respond(w, http.StatusBadRequest, partialPost{intake.Problem.Error(), intake.Accepted, intake.Rejected})
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

// store makes what a post holds safe. If it cannot, it answers the request itself.
func (h handlers) store(w http.ResponseWriter, r *http.Request, p *policy.Policy, source *policy.Source, read bodyReader) (_ batch.Intake, stored bool) {
	if !slices.Contains([]string{"", "identity", "gzip"}, r.Header.Get("Content-Encoding")) {
		refuse(w, http.StatusUnsupportedMediaType, "send the records plain or gzipped")
		return batch.Intake{}, false
	}
	post, err := h.unpacker.unpack(r, place.NewPlacer(source, p.Secret()), read)
	if err != nil {
		refuseRecords(w, err)
		return batch.Intake{}, false
	}
	defer post.release()
	if post.HasLoad && (source.Collected() || (source.Logged() && h.ReadsTopics)) {
		refuse(w, http.StatusConflict, "source %q is collected or reads access.topics, so posts would count its requests twice: post only what was absorbed, or give posts a source of their own", source.Name)
		return batch.Intake{}, false
	}
	if err = h.Post(r.Context(), source.Name, post.messages); err != nil {
		refuseRecords(w, err)
	}
	return post.Intake, err == nil
}

func refuseRecords(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, otlp.ErrTooLarge):
		refuse(w, http.StatusRequestEntityTooLarge, "%v", err)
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

func sourceNameOf(r *http.Request) string {
	return cmp.Or(r.PathValue("source"), r.URL.Query().Get("source"))
}

// namedSource answers the request itself if it names none of the policy's.
func namedSource(w http.ResponseWriter, r *http.Request, p *policy.Policy) (*policy.Source, bool) {
	name := sourceNameOf(r)
	source, err := p.Source(name)
	switch {
	case err != nil && name == "":
		refuse(w, http.StatusBadRequest, "the policy has several sources: name one with ?source=")
	case err != nil:
		refuse(w, http.StatusNotFound, "the policy has no source %q", name)
	}
	return source, err == nil
}
