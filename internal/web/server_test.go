package web

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func serve(t *testing.T, o Options) string {
	t.Helper()
	server, err := New(o)
	testkit.Must(t, err)
	ended := make(chan error)
	go func() { ended <- server.Run(t.Context()) }()
	t.Cleanup(func() { testkit.Must(t, <-ended) })
	return server.URL()
}

func statusOf(t *testing.T, config *tls.Config, url string, header http.Header) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testkit.Must(t, err)
	request.Header = header
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// issue writes a new self-signed certificate for loopback into folder.
func issue(t *testing.T, folder string) (policy.HTTPTLS, *x509.Certificate) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	parsed, parseErr := x509.ParseCertificate(certDER)
	testkit.Must(t, errors.Join(certErr, keyErr, parseErr))
	write := func(kind string, der []byte) policy.Path {
		path := filepath.Join(folder, kind)
		testkit.Must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return policy.Path(path)
	}
	return policy.HTTPTLS{CertFile: write("CERTIFICATE", certDER), KeyFile: write("PRIVATE KEY", keyDER)}, parsed
}

func TestServesAFreePortAndRefusesHugeHeaders(t *testing.T) {
	url := serve(t, options())
	if got := statusOf(t, nil, url+"/healthz", http.Header{}); got != 200 {
		t.Errorf("got %d", got)
	}
	if got := statusOf(t, nil, url, http.Header{"Cookie": {strings.Repeat("x", maxHeaderBytes+8<<10)}}); got != 431 {
		t.Errorf("with huge headers, got %d", got)
	}
}

func TestBusyAddressNamesTheSetting(t *testing.T) {
	o := options()
	o.Listen = strings.TrimPrefix(serve(t, options()), "http://")
	if _, err := New(o); err == nil || !strings.Contains(err.Error(), "set listen") {
		t.Errorf("got %v", err)
	}
}

func TestTLS(t *testing.T) {
	files, issued := issue(t, t.TempDir())
	o, trusted := options(), x509.NewCertPool()
	o.Policy.Get().HTTP.TLS = &files
	trusted.AddCert(issued)
	if url := serve(t, o); !strings.HasPrefix(url, "https://") || statusOf(t, &tls.Config{RootCAs: trusted}, url, http.Header{}) != 200 {
		t.Errorf("%s does not serve the page over TLS", url)
	}
	files.KeyFile += ".missing"
	if _, err := New(o); err == nil || !strings.Contains(err.Error(), "http.tls") {
		t.Errorf("with no key, got %v", err)
	}
}

func TestRenewedCertificateIsTakenUpAndABrokenOneIsNot(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		files, _ := issue(t, folder)
		c, err := loadCertificate(files, slog.New(slog.DiscardHandler))
		testkit.Must(t, err)
		_, renewed := issue(t, folder)
		for _, stage := range []string{"renewed", "broken"} {
			time.Sleep(rereadCertificateAfter)
			if pair, err := c.get(nil); err != nil || !pair.Leaf.Equal(renewed) {
				t.Errorf("%s: not serving the renewed certificate (%v)", stage, err)
			}
			testkit.Must(t, os.WriteFile(string(files.KeyFile), nil, 0o600))
		}
	})
}

func TestPolicyRefusesWhatWouldLeaveTheListenerOpen(t *testing.T) {
	for text, want := range map[string]string{
		`{tokens: ["${EMPTY}"]}`:           "http.tokens.0: use at least 16",
		`{tokens: "sixteen-characters\n"}`: "a space or a line end",
		`{tls: {}}`:                        "needs a cert_file and a key_file",
	} {
		_, err := policy.Parse("p.yaml", []byte("sources: [{name: shop}]\nhttp: "+text), func(string) (string, bool) { return "", true })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
