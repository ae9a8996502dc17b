package registry

import (
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
)

func prefixed(id uint32, body string) *kgo.Record {
	return &kgo.Record{Value: append(binary.BigEndian.AppendUint32([]byte{0}, id), body...)}
}

func headed(t *testing.T, guid, body string) *kgo.Record {
	header, err := new(sr.ConfluentHeader).AppendEncodeGUID(nil, guid, nil)
	testkit.Must(t, err)
	return &kgo.Record{Value: []byte(body), Headers: []kgo.RecordHeader{{Key: idHeader, Value: header}, {Key: "traceparent"}}}
}

func unframerAt(t *testing.T, config policy.SchemaRegistry) *Unframer {
	schemas, err := New(&config, quiet)
	testkit.Must(t, err)
	return &Unframer{Schemas: schemas}
}

func fakeRegistry(t *testing.T) (*srfake.Registry, *Unframer) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	return fake, unframerAt(t, policy.SchemaRegistry{URL: fake.URL()})
}

func requireText(t *testing.T, u *Unframer, record *kgo.Record, want string) {
	t.Helper()
	got, err := u.Unframe(record)
	if string(got) != want || err != nil {
		t.Errorf("%q: got %q and %v, want %q", record.Value, got, err, want)
	}
}

func requireRefusal(t *testing.T, u *Unframer, record *kgo.Record, reason ingest.Reason, advice string) {
	t.Helper()
	_, err := u.Unframe(record)
	if got := fmt.Sprint(err); !errors.Is(err, reason) || !strings.Contains(got, advice) || strings.Contains(got, "hunter2") {
		t.Errorf("got %s, want %s with %q", got, reason, advice)
	}
}

const someGUID = "0f8fad5b-d9cb-469f-a165-70867728950e"

func TestWithNoRegistry(t *testing.T) {
	u := &Unframer{}
	for id := range uint32(300) {
		requireText(t, u, prefixed(id+1, `{"key":"a"}`), `{"key":"a"}`)
	}
	requireText(t, u, headed(t, someGUID, `{"key":"a"}`), `{"key":"a"}`)
	requireRefusal(t, u, prefixed(1, "\x0ehunter2"), NoRegistry, "set kafka.schema_registry")
	requireRefusal(t, u, headed(t, someGUID, "\x0ehunter2"), NoRegistry, "set kafka.schema_registry")
}

func TestLinesAfterNULsAreLeftAlone(t *testing.T) {
	fake, configured := fakeRegistry(t)
	for _, id := range []int{'[', '1', 'u'} {
		fake.SeedSchema(fmt.Sprint(id), 1, id, sr.Schema{Schema: recordOf(fmt.Sprint("R", id), `"string"`, `"long"`)})
	}
	fake.SeedSchema("json", 1, '{', sr.Schema{Schema: `{}`, Type: sr.TypeJSON})
	for _, u := range []*Unframer{{}, configured} {
		for nuls := range 8 {
			for _, line := range []string{
				`{"key":"a"}`, `[{"key":"a"}]`, "{\"key\":1}\r\n\x00\x00{\"key\":2}\x00", "u", "user:caf\xe9\t\x1b[0m", "",
				`10.0.0.1 - - [01/Mar/2026:14:00:00 +0000] "GET /a HTTP/1.1" 200 5`,
			} {
				value := strings.Repeat("\x00", nuls) + line
				requireText(t, u, &kgo.Record{Value: []byte(value)}, value)
			}
		}
		requireText(t, u, headed(t, someGUID, "key=a"), "key=a")
	}
}

func TestEachLanguageInBothFramings(t *testing.T) {
	fake, u := fakeRegistry(t)
	const long = "a key of 20 letters." // whose length, like the id 65, is a printable byte
	for id, c := range map[int]struct {
		schema     sr.Schema
		body, want string
		refusal    ingest.Reason
	}{
		1:  {schema: sr.Schema{Schema: recordOf("A", `"string"`)}, body: "\x02a", want: `{"f0":"a"}`},
		65: {schema: sr.Schema{Schema: recordOf("B", `"string"`)}, body: "(" + long, want: `{"f0":"` + long + `"}`},
		2:  {schema: sr.Schema{Schema: `"string"`}, body: "\x0akey=a", want: "key=a"},
		3:  {schema: sr.Schema{Schema: `{}`, Type: sr.TypeJSON}, body: "{\"key\":\x01", refusal: ingest.Malformed, want: "not a whole JSON object"},
		4:  {schema: sr.Schema{Schema: `syntax = "proto3";`, Type: sr.TypeProtobuf}, body: "\x00\x0a\x07hunter2", refusal: Protobuf, want: "is Protobuf"},
		5:  {schema: sr.Schema{Schema: recordOf("C", `"string"`)}, body: "\x10hunter2", refusal: BadAvro, want: "not written with its schema"},
		6:  {schema: sr.Schema{Schema: recordOf("D", `"Missing"`)}, body: "\x02", refusal: BadSchema, want: "Missing"},
	} {
		fake.SeedSchema(fmt.Sprint(id), 1, id, c.schema)
		seeded, _ := fake.GetSchema(fmt.Sprint(id), 1)
		for _, record := range []*kgo.Record{prefixed(uint32(id), c.body), headed(t, seeded.GUID, c.body)} {
			if c.refusal == "" {
				requireText(t, u, record, c.want)
			} else {
				requireRefusal(t, u, record, c.refusal, c.want)
			}
		}
	}
	requireRefusal(t, u, prefixed(7, "\x02"), UnknownSchema, "lacks schema 7")
	requireRefusal(t, u, headed(t, someGUID, "\x02"), UnknownSchema, "lacks schema "+someGUID)
}

func TestSchemaReferences(t *testing.T) {
	fake, u := fakeRegistry(t)
	seed := func(id int, subject, text string, refersTo ...string) {
		schema := sr.Schema{Schema: text}
		for _, name := range refersTo {
			schema.References = append(schema.References, sr.SchemaReference{Name: name, Subject: name, Version: 1})
		}
		fake.SeedSchema(subject, 1, id, schema)
	}
	seed(1, "shop.Op", `{"type":"enum","name":"Op","namespace":"shop","symbols":["GET","PUT"]}`)
	seed(2, "shop.Left", recordOf("shop.Left", `"Op"`), "shop.Op")
	seed(3, "cdn.Right", recordOf("cdn.Right", `"shop.Op"`), "shop.Op")
	seed(4, "diamond", recordOf("Top", `"shop.Left"`, `["null","cdn.Right"]`, `"shop.Op"`), "shop.Left", "cdn.Right")
	seed(5, "union", `["shop.Left","cdn.Right"]`, "shop.Left", "cdn.Right")
	requireText(t, u, prefixed(4, "\x02\x02\x00\x02"), `{"f0":{"f0":"PUT"},"f1":{"f0":"GET"},"f2":"PUT"}`)
	requireText(t, u, prefixed(5, "\x02\x02"), `{"f0":"PUT"}`)
}

func TestRegistryBehindTLSAndAPassword(t *testing.T) {
	fake := srfake.NewRegistry(srfake.WithAuth("Basic dXNlcjpodW50ZXIy"))
	fake.SeedSchema("access", 1, 1, sr.Schema{Schema: `"long"`})
	server := httptest.NewTLSServer(fake.Handler())
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	trust := &policy.ClientTLS{CAFile: policy.Path(testkit.WriteFile(t, "ca.pem", string(authority)))}
	record := prefixed(1, "\x02")
	requireText(t, unframerAt(t, policy.SchemaRegistry{URL: server.URL, Username: "user", Password: "hunter2", TLS: trust}), record, "1")
	requireRefusal(t, unframerAt(t, policy.SchemaRegistry{URL: server.URL, TLS: trust}), record, Unavailable, "check its username and password")
	requireRefusal(t, unframerAt(t, policy.SchemaRegistry{URL: server.URL}), record, Unavailable, "check its tls.ca_file")
}

func TestRegistryThatMisbehaves(t *testing.T) {
	requireOf := func(reason ingest.Reason, advice string, answer http.HandlerFunc) {
		t.Helper()
		server := httptest.NewServer(answer)
		defer server.Close()
		// The fetch is called directly, since a reader would not wait for it on a slow machine.
		_, err := unframerAt(t, policy.SchemaRegistry{URL: server.URL}).Schemas.fetch(schemaID{number: 1})
		if got := fmt.Sprint(err); !errors.Is(err, reason) || !strings.Contains(got, advice) || strings.Contains(got, "hunter2") {
			t.Errorf("got %s, want %s with %q", got, reason, advice)
		}
	}
	requireOf(Unavailable, "502 Bad Gateway", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "hunter2", http.StatusBadGateway) })
	requireOf(Unavailable, "not a schema", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>hunter2") })
	requireOf(BadSchema, "past the limit", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", maxAnswerBytes+1)) })
	var versions atomic.Int32
	requireOf(BadSchema, "past the limit", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"schema":"\"int\"","references":[{"subject":"endless","version":%d}]}`, versions.Add(1))
	})
	requireRefusal(t, unframerAt(t, policy.SchemaRegistry{URL: "http://" + testkit.FreeAddr(t)}), prefixed(1, "\x02"), Unavailable, "connection refused")
}
