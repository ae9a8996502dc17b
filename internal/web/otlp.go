package web

import (
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/keyheat/keyheat/internal/base/content"
	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/input/batch"
)

const protobufType, jsonType = "application/x-protobuf", "application/json"

// exportRecords takes OTLP/HTTP's logs or spans as a source's records.
func (h handlers) exportRecords(signal otlp.Signal) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p := h.Policy.Get()
		source, found := h.postedSource(w, r, p)
		if !found {
			return
		}
		intake, stored := h.store(w, r, p, source, func(writer *batch.Writer, body []byte) (batch.Intake, error) {
			if _, err := openExport(body, signal); err != nil {
				return batch.Intake{}, err
			}
			return writer.AddOTLP(body, source.Access.Config, time.Now(), source.Horizon)
		})
		if stored {
			w.(otlpWriter).acknowledge(signal, intake)
		}
	}
}

// openExport's error is one for refuseRecords.
func openExport(body []byte, want otlp.Signal) (otlp.Message, error) {
	m, err := otlp.Open(body)
	switch {
	case err != nil && !otlp.IsProtobuf(body) && content.Kind(body) != "":
		err = content.Refusal{Kind: content.Kind(body)}
	case err == nil && m.Signal != otlp.Empty && m.Signal != want:
		err = fmt.Errorf("it holds %v, and this path takes %v", m.Signal, want)
	}
	if err != nil {
		return m, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return m, nil
}

// speakOTLP has every answer, a guard's too, be in the encoding of the request.
func speakOTLP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		if mediaType != protobufType && mediaType != jsonType {
			w.Header().Set("Connection", "close") // its body is not read
			refuse(otlpWriter{w, jsonType}, http.StatusUnsupportedMediaType, "send OTLP/HTTP as %s or %s", protobufType, jsonType)
			return
		}
		next.ServeHTTP(otlpWriter{w, mediaType}, r)
	})
}

// An otlpWriter writes the protocol's two answers. Their generated types would bring in all of gRPC.
type otlpWriter struct {
	http.ResponseWriter
	mediaType string
}

// Unwrap is for http.ResponseController.
func (w otlpWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// refuse writes a google.rpc.Status.
func (w otlpWriter) refuse(code int, message string) {
	const messageField = 2
	inJSON, _ := json.Marshal(map[string]string{"message": message}) // text always can be
	w.send(code, inJSON, appendField(nil, messageField, []byte(message)))
}

// acknowledge writes the answer to an export. A partial success tells the sender not to try again.
func (w otlpWriter) acknowledge(signal otlp.Signal, intake batch.Intake) {
	if intake.Rejected == 0 {
		w.send(http.StatusOK, []byte("{}"), nil)
		return
	}
	const partialSuccessField, rejectedField, messageField = 1, 1, 2
	rejectedName := [...]string{otlp.Logs: "rejectedLogRecords", otlp.Spans: "rejectedSpans", otlp.Metrics: "rejectedDataPoints"}[signal]
	message := phrase.Printable(intake.Problem.Error(), 4*maxEchoedRunes) // it may list the fields that were seen
	inJSON, _ := json.Marshal(map[string]map[string]string{"partialSuccess": {rejectedName: strconv.Itoa(intake.Rejected), "errorMessage": message}})
	partial := protowire.AppendVarint(protowire.AppendTag(nil, rejectedField, protowire.VarintType), uint64(intake.Rejected))
	w.send(http.StatusOK, inJSON, appendField(nil, partialSuccessField, appendField(partial, messageField, []byte(message))))
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

func (w otlpWriter) send(code int, inJSON, inProtobuf []byte) {
	body := inProtobuf
	if w.mediaType == jsonType {
		body = inJSON
	}
	w.Header().Set("Content-Type", w.mediaType)
	w.WriteHeader(code)
	_, _ = w.Write(body)
}
