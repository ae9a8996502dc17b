//go:build integration

package stores

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit"
)

func TestSomeoneElsesHotKeysSessionIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := startRedis(t, redis8)
	repeat(t, 1, 3*time.Millisecond, func(ctx context.Context) { s.Get(ctx, "menu") })
	const theirs = "sample-ratio:3"
	s.do("hotkeys start metrics 2 cpu net sample 3")
	w := watch(t, s.url())
	testkit.ExpectParts(t, w.Stderr(), "a HOTKEYS session that is running already")
	testkit.ExpectParts(t, finish(t, 0, "top", s.url()), "menu") // from their session
	testkit.ExpectParts(t, s.do("hotkeys get"), "tracking-active:1", theirs)

	s.do("hotkeys stop")
	s.awaitCalls("slowlog|get", 3)
	testkit.ExpectParts(t, s.do("hotkeys get"), "tracking-active:0", theirs, "menu")
	s.do("hotkeys reset")
	s.awaitCalls("hotkeys|start", 2)
	if stops := s.calls("hotkeys|stop") + s.calls("hotkeys|reset"); stops != 2 {
		t.Errorf("%d calls to stop and reset, of which the test made 2", stops)
	}
}

func TestAKilledCollectorLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	s := startRedis(t, redis8)
	settings := s.do("config get *")
	w := watch(t, s.url(), "--monitor")
	s.awaitCalls("monitor", 2)
	s.await("hotkeys get", "tracking-active:1")
	w.Kill()
	s.await("hotkeys get", "tracking-active:0")
	s.await("info clients", "connected_clients:1\r")
	if s.do("config get *") != settings {
		t.Error("a setting has changed")
	}
}

// certificate writes one that is good for 127.0.0.1.
func certificate(t *testing.T) (certFile, keyFile string) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testkit.Must(t, err)
	write := func(kind string, der []byte) string {
		return testkit.WriteFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", key)
}

func TestTLSAndACLUsers(t *testing.T) {
	t.Parallel()
	certFile, keyFile := certificate(t)
	tlsPort := testkit.FreePort(t)
	s := startRedis(t, redis8, "--tls-port", tlsPort, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", certFile, "--tls-auth-clients", "no")
	repeat(t, 1, time.Millisecond, func(ctx context.Context) { s.Set(ctx, "menu", private, 0) })
	for user, rights := range map[string]string{"none": "+ping", "least": "+info", "most": "+info +slowlog|get +hotkeys +monitor"} {
		s.do("acl setuser " + user + " on >" + private + " " + rights)
	}
	as := func(login, more string) string {
		return policyFile(t, fmt.Sprintf(`url: "rediss://%s@127.0.0.1:%s", tls: {ca_file: %q}, %s`, login, tlsPort, certFile, more), "")
	}
	for _, c := range []struct {
		code int
		args []string
		want []string
	}{
		{0, []string{"check", "-c", as("most:"+private, "")}, []string{"Redis 8.", "Sees how long requests wait", "Sees the keys that take the most time", "while harm has no culprit"}},
		{0, []string{"check", "-c", as("most:"+private, "monitor: false")}, []string{"Cannot see how many requests"}},
		{0, []string{"top", "--for", "3s", "-c", as("most:"+private, "")}, []string{"TIME (MS)", "menu"}},
		{0, []string{"top", "--for", "3s", "--by", "writes", "-c", as("most:"+private, "monitor: true")}, []string{"Sees each key's requests", "menu"}},
		{0, []string{"check", "-c", as("least:"+private, "monitor: true")}, []string{"the user needs +slowlog|get", "+monitor"}},
		{0, []string{"top", "--for", "3s", "-c", as("least:"+private, "")}, []string{"the user needs +hotkeys", "(SET, with no key shown)"}},
		{1, []string{"check", "-c", as("none:"+private, "")}, []string{"the user needs +info"}},
		{1, []string{"check", "-c", as("most:wrong-"+private, "")}, []string{"check the URL's user and password"}},
		{1, []string{"watch", "rediss://most:" + private + "@127.0.0.1:" + tlsPort}, []string{"check collect.tls"}},
		{1, []string{"watch", "redis://most:" + private + "@127.0.0.1:" + tlsPort}, []string{"use rediss://"}},
	} {
		testkit.ExpectParts(t, finish(t, c.code, c.args...), append(c.want, "!"+private)...)
	}
	if refusals := strings.Count(s.do("acl log"), "reason:command"); refusals == 0 {
		t.Error("the server refused nothing, so the users had too many rights for this test")
	}
}

func TestAServerThatRepeatsThePasswordIsNotQuoted(t *testing.T) {
	t.Parallel()
	s := startRedis(t, oldRedis, "--rename-command", "AUTH", "", "--rename-command", "HELLO", "")
	testkit.ExpectParts(t, finish(t, 1, "top", "redis://:"+private+"@"+s.address()), "unknown command", "!"+private)
}

func TestAUserWithOnlyInfoIsProbed(t *testing.T) {
	t.Parallel()
	s := startRedis(t, oldRedis, "--busy-reply-threshold", "100")
	s.do("acl setuser least on >" + private + " +info")
	w := watch(t, "redis://least:"+private+"@"+s.address())
	s.awaitCalls("hello", 100)
	if _, stats, _ := strings.Cut(s.do("info commandstats"), "cmdstat_ping:"); !strings.HasPrefix(stats, "calls=0,usec=0,usec_per_call=0.00,rejected_calls=2,") {
		t.Errorf("want PING refused once to the survey and once to the probes, got %.80s", stats)
	}
	takeCores(t, 1)
	go s.Eval(t.Context(), "while true do end", nil)
	if page := w.firstPage(); !page.Evidence.Probed || page.Command != "EVAL" {
		t.Errorf("got %s", page.Summary)
	}
	s.process.Kill()
}
