package web

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/search"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
	"github.com/keyheat/keyheat/internal/web/page"
)

const maxSoughtRunes = 2048

func (h handlers) keyPage(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	h.subjectPage(w, r, cmp.Or(query.Get("key"), query.Get("key_base64")), func(source string) (page.Inquiry, bool) {
		key, ok := keyIn(w, r)
		stored := policy.StoredKey{Name: key}
		if declared, err := h.Policy.Get().Source(source); err == nil { // another replica's policy may have a source that this one's lacks
			stored = declared.StoredKeyOfTyped(key, place.Key(declared, h.Policy.Get().Secret(), key), time.Now())
		}
		return page.Inquiry{Subject: subject.Key(phrase.SpellKey(stored.Name)), RuleMark: stored.RuleMark}, ok
	})
}

func (h handlers) groupPage(w http.ResponseWriter, r *http.Request) {
	of, name := r.URL.Query().Get("of"), r.URL.Query().Get("name")
	h.subjectPage(w, r, name, func(string) (page.Inquiry, bool) {
		kinds := slices.DeleteFunc(slices.Clone(subject.Kinds), func(kind string) bool { return kind == subject.OfKey })
		known := slices.Contains(kinds, of)
		switch {
		case of == "":
			redirect(w, searchFor(name))
		case !known:
			refuse(w, http.StatusBadRequest, "of: there is no kind of group %q: use %s", of, strings.Join(kinds, ", "))
		}
		return page.Inquiry{Subject: subject.Group(of, name)}, known
	})
}

func searchFor(text string) string { return "./search?" + url.Values{"q": {text}}.Encode() }

// subjectPage leads to the search unless the address says which subject it means. named answers the request itself if it fails.
func (h handlers) subjectPage(w http.ResponseWriter, r *http.Request, name string, named func(source string) (page.Inquiry, bool)) {
	sources, ok := h.chosenSources(w, r)
	id := r.URL.Query().Get("id")
	if !ok {
		return
	}
	if len(sources) != 1 || name == "" && id == "" {
		redirect(w, searchFor(name))
		return
	}
	unread := h.awaitHistory(r)
	var inquiry page.Inquiry
	if id == "" {
		inquiry, ok = named(sources[0].Source)
	} else {
		inquiry.Subject, ok = h.subjectWithID(w, sources[0], id)
	}
	if !ok || !inquireFurther(w, r, &inquiry) {
		return
	}
	inquiry.Source, inquiry.Unread = sources[0], unread
	h.render(w, http.StatusOK, func(out io.Writer) error { return page.WriteSubject(out, h.live(r), inquiry) })
}

// inquireFurther reads what the charts should show. It answers the request itself if it cannot.
func inquireFurther(w http.ResponseWriter, r *http.Request, inquiry *page.Inquiry) (ok bool) {
	if name := r.URL.Query().Get("by"); name != "" {
		by, err := measure.Parse(name)
		if err != nil {
			refuse(w, http.StatusBadRequest, "%v", err)
			return false
		}
		inquiry.By = &by
	}
	inquiry.Since, ok = sinceIn(w, r, time.Now())
	return ok
}

func (h handlers) subjectWithID(w http.ResponseWriter, source status.Source, id string) (subject.Subject, bool) {
	for seen := range search.Sightings(source, h.History, time.Now()) {
		if seen.ID() == id {
			return seen.Subject, true
		}
	}
	refuse(w, http.StatusNotFound, "this link is to a long name that is no longer on record")
	return subject.Subject{}, false
}

// awaitHistory returns why a page that draws on the history may lack some of it.
func (h handlers) awaitHistory(r *http.Request) error {
	if err := await(r, h.Loading.Incidents); err != nil {
		return err
	}
	return await(r, h.Loading.Loads)
}

func (h handlers) searchPage(w http.ResponseWriter, r *http.Request) {
	text := r.URL.Query().Get("q")
	sources, ok := h.chosenSources(w, r)
	if !ok {
		return
	}
	if utf8.RuneCountInString(text) > maxSoughtRunes {
		refuse(w, http.StatusBadRequest, "search for up to %d characters: any part of a name will do", maxSoughtRunes)
		return
	}
	var found search.Result
	var unread error
	if strings.TrimSpace(text) != "" {
		unread = h.awaitHistory(r)
		found = search.Find(text, sources, h.Policy.Get(), h.History, time.Now())
	}
	if found.Exact() && unread == nil {
		redirect(w, page.OnlyLink(found))
		return
	}
	h.render(w, http.StatusOK, func(out io.Writer) error { return page.WriteFound(out, h.live(r), found, unread) })
}
