//go:build !integration

package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

const hotKey = "likes:post:7"

func TestMain(m *testing.M) {
	// These tests mostly wait for timeouts, so more can run than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

// A security is what a broker, a test's client and a policy each need for one way of connecting.
type security struct {
	broker []kfake.Opt
	client []kgo.Opt
	policy string
}

func securities(t *testing.T) map[string]security {
	server := httptest.NewTLSServer(nil) // for its certificate, which is valid on loopback
	server.Close()
	trusted := x509.NewCertPool()
	trusted.AddCert(server.Certificate())
	caFile := testkit.WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return map[string]security{
		"Plaintext": {},
		"TLS+SCRAM": {
			[]kfake.Opt{kfake.TLS(&tls.Config{Certificates: server.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "keyheat", "pw")},
			[]kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: trusted}), kgo.SASL(scram.Auth{User: "keyheat", Pass: "pw"}.AsSha256Mechanism())},
			fmt.Sprintf("tls: {ca_file: %q}, sasl: {mechanism: scram-sha-256, username: keyheat, password: pw}", caFile),
		},
	}
}

// amongSilent starts a broker, and lists it between silent ones.
func amongSilent(t *testing.T, s security) *rig.Site {
	broker, err := kfake.NewCluster(append(s.broker, kfake.NumBrokers(1))...)
	testkit.Must(t, err)
	t.Cleanup(broker.Close)
	site := rig.NewSite(t, broker.ListenAddrs()[0], s.client...)
	site.Brokers = []string{testkit.SilentAddr(t), testkit.SilentAddr(t), site.Addr, testkit.SilentAddr(t)}
	return site
}

func TestCommandsGoOnPastSilentBrokers(t *testing.T) {
	t.Parallel()
	for name, s := range securities(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := amongSilent(t, s)
			r := site.Rig(t, 2)
			r.Policy.Kafka = s.policy
			testkit.Run(t, r.Command("change", "deploy", "--title", "cart v42"))
			testkit.ExpectParts(t, testkit.Run(t, r.Command("check")), "1 change in the latest 1 record")

			// A page and the hotlist need each of a replica's clients.
			replica := r.Start(1)[0]
			r.Traffic(rig.Load{}).Heat(`"key":"`+hotKey+`"`, 4*rig.Capacity)
			testkit.ExpectParts(t, r.AwaitMessages(1)[0].Title(), hotKey)
			replica.AwaitBody("/api/v1/hotlist", hotKey)
			replica.AwaitOutput(fmt.Sprintf(`set aside until it does","broker":%q`, site.Brokers[0]))
		})
	}
}

func TestDemoGoesOnPastSilentBrokers(t *testing.T) {
	t.Parallel()
	site := amongSilent(t, security{})
	demo := testkit.Start(t, exec.Command(site.Binary, "demo", "--brokers", strings.Join(site.Brokers, ",")))
	demo.AwaitOutput("Sending to the topics")
	r := site.Bare(t)
	fetches := r.Client(kgo.ConsumeTopics("shop.access")).PollFetches(r.Context())
	if fetches.NumRecords() == 0 {
		t.Errorf("the demo sent nothing: %v", fetches.Err())
	}
}

func TestAllSilentBrokersAreNamed(t *testing.T) {
	t.Parallel()
	for name, s := range securities(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.NewSite(t, testkit.SilentAddr(t))
			site.Brokers = []string{site.Addr, testkit.SilentAddr(t)}
			message := "cannot reach Kafka at " + strings.Join(site.Brokers, ", ") + ": no answer in 5s"
			r := site.Bare(t)
			r.Policy.Kafka = s.policy
			replica := r.Launch()
			for _, command := range []*testkit.Process{
				testkit.Start(t, r.Command("check")),
				testkit.Start(t, r.Command("change", "deploy", "--title", "cart v42")),
			} {
				code := command.Wait()
				if code != 1 {
					t.Errorf("%s exited with %d", command, code)
				}
				testkit.ExpectParts(t, command.Stderr(), message)
			}
			replica.AwaitOutput(message)
			reason, _ := replica.Get("/readyz")
			testkit.ExpectParts(t, string(reason), message)
			code := replica.Stop()
			if code != 0 {
				t.Errorf("%s exited with %d", replica, code)
			}
		})
	}
}
