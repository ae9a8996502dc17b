package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/timetext"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

type silenceList struct {
	Silences []alert.Silence `json:"silences"`
}

type silenceRequest struct {
	Source   string  `json:"source"`
	Key      *string `json:"key"`
	Exact    bool    `json:"exact"`
	Incident *string `json:"incident"`
	For      string  `json:"for"`
	ackRequest
}

type ackRequest struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
}

type policyList struct {
	policy.ReloadStatus
	Accepted []oncall.Accepted `json:"accepted"` // by any replica, newest first
}

func (h handlers) silences(w http.ResponseWriter, r *http.Request) {
	_, ok := h.chosenSources(w, r)
	source, state, now := r.URL.Query().Get("source"), cmp.Or(r.URL.Query().Get("state"), "active"), time.Now()
	switch {
	case !ok:
	case state != "active" && state != "expired" && state != "all":
		refuse(w, http.StatusBadRequest, "unknown state %q: use active, expired or all", state)
	case loaded(w, r, "silences", h.Loading.Decisions):
		respond(w, http.StatusOK, silenceList{h.Decisions.Silences(func(s *alert.Silence) bool {
			return (source == "" || s.Source == source) && (state == "all" || oncall.Active(s, now) == (state == "active"))
		})})
	}
}

func (h handlers) silence(w http.ResponseWriter, r *http.Request) {
	var asked silenceRequest
	if !readBody(w, r, &asked) || !loaded(w, r, "silences", h.Loading.Decisions) {
		return
	}
	lasts, err := timetext.ParseDuration(asked.For)
	if err != nil {
		refuse(w, http.StatusBadRequest, "for: %v", err)
		return
	}
	if isEmpty(asked.Key) || isEmpty(asked.Incident) {
		refuse(w, http.StatusBadRequest, "key or incident is empty; to silence the whole source, leave it out")
		return
	}
	none := new("")
	wanted := alert.Silence{
		Source: asked.Source, Key: *cmp.Or(asked.Key, none), Exact: asked.Exact, Incident: *cmp.Or(asked.Incident, none),
		By: author(r, asked.By), Reason: asked.Reason,
	}
	made, err := h.actions(r).Silence(r.Context(), wanted, lasts, time.Now())
	conclude(w, http.StatusCreated, made, err)
}

func isEmpty(given *string) bool { return given != nil && *given == "" }

func (h handlers) expire(w http.ResponseWriter, r *http.Request) {
	if loaded(w, r, "silences", h.Loading.Decisions) {
		ended, err := h.actions(r).Expire(r.Context(), r.PathValue("id"), author(r, r.URL.Query().Get("by")), time.Now())
		conclude(w, http.StatusOK, ended, err)
	}
}

func (h handlers) acknowledge(w http.ResponseWriter, r *http.Request) {
	var asked ackRequest
	if readBody(w, r, &asked) && loaded(w, r, "acknowledgements", h.Loading.Decisions) {
		ack, err := h.actions(r).Acknowledge(r.Context(), r.PathValue("id"), author(r, asked.By), asked.Reason, time.Now())
		conclude(w, http.StatusOK, ack, err)
	}
}

func (h handlers) policies(w http.ResponseWriter, r *http.Request) {
	_ = await(r, h.Loading.Decisions) // this replica's own standing is worth an answer without the rest
	respond(w, http.StatusOK, policyList{h.reloadStatus(), h.Decisions.Policies()})
}

func (h handlers) reloadStatus() policy.ReloadStatus {
	if h.Reload == nil {
		return policy.ReloadStatus{}
	}
	return h.Reload()
}

// Actions returns what acknowledges and silences the incidents that these options serve.
func (o Options) Actions() oncall.Actions {
	find := func(id string) (alert.Incident, bool) {
		updates := o.updatesOf(id)
		if len(updates) == 0 {
			return alert.Incident{}, false
		}
		return updates[len(updates)-1], true
	}
	return oncall.Actions{Policy: o.Policy, Decisions: o.Decisions, Find: find, Firing: o.firing, Store: o.Store}
}

func (h handlers) actions(r *http.Request) oncall.Actions {
	_ = await(r, h.Loading.Incidents) // the board has every firing one
	return h.Actions()
}

// author is who the request says it is by or, failing that, where it came from.
func author(r *http.Request, by string) string {
	user, _, _ := r.BasicAuth()
	if user == offeredToken(r) {
		user = ""
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return cmp.Or(strings.TrimSpace(by), user, "someone at "+host)
}

// readBody takes an empty body for an empty object. It answers the request itself if the body is bad.
func readBody[T silenceRequest | ackRequest](w http.ResponseWriter, r *http.Request, into *T) bool {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil && decoder.More() {
		err = errors.New("there is more after it")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		refuse(w, http.StatusBadRequest, "%s must be a %s", strings.TrimPrefix(wrong.Field, "ackRequest."), wrong.Type)
		return false
	}
	if err != nil && !errors.Is(err, io.EOF) {
		refuse(w, http.StatusBadRequest, "the body must be one JSON object: %v", err)
		return false
	}
	return true
}

func conclude[T alert.Silence | alert.Acknowledgement](w http.ResponseWriter, code int, done T, err error) {
	switch {
	case err == nil:
		respond(w, code, done)
	case errors.Is(err, oncall.ErrInvalid):
		refuse(w, http.StatusBadRequest, "%v", err)
	case errors.Is(err, oncall.ErrNotFound):
		refuse(w, http.StatusNotFound, "%v", err)
	case errors.Is(err, oncall.ErrOver):
		refuse(w, http.StatusConflict, "%v", err)
	case errors.Is(err, context.DeadlineExceeded):
		refuse(w, http.StatusServiceUnavailable, "Kafka did not answer in time, and may yet store it: look before you try again")
	default:
		refuse(w, http.StatusServiceUnavailable, "it could not be stored: %v", err)
	}
}
