//go:build !integration

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

// selfSigned returns a certificate for the name broker.test, and its files.
func selfSigned(t *testing.T) (certificate tls.Certificate, certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Must(t, err)
	template := &x509.Certificate{DNSNames: []string{"broker.test"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testkit.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	testkit.Must(t, err)
	certFile = testkit.WriteFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	keyFile = testkit.WriteFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	certificate, err = tls.LoadX509KeyPair(certFile, keyFile)
	testkit.Must(t, err)
	return certificate, certFile, keyFile
}

func TestSecurity(t *testing.T) {
	t.Parallel()
	const password = "the-right-password"
	certificate, certFile, keyFile := selfSigned(t)
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate.Leaf)
	own := []tls.Certificate{certificate}
	overTLS := kgo.DialTLSConfig(&tls.Config{RootCAs: trusted, ServerName: "broker.test", Certificates: own})
	trust := fmt.Sprintf("ca_file: %q, server_name: broker.test", certFile)

	type setup struct {
		broker   []kfake.Opt
		client   kgo.Opt
		right    string
		mistakes map[string]string // and what each is told
	}
	setups := map[string]setup{
		"TLS": {
			[]kfake.Opt{kfake.TLS(&tls.Config{Certificates: own})}, overTLS, "tls: {" + trust + "}",
			map[string]string{"": "check kafka.tls", "tls: {}": "check kafka.tls.ca_file"},
		},
		"mTLS": {
			[]kfake.Opt{kfake.TLS(&tls.Config{Certificates: own, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert})}, overTLS,
			fmt.Sprintf("tls: {%s, cert_file: %q, key_file: %q}", trust, certFile, keyFile),
			map[string]string{"tls: {" + trust + "}": "check kafka.tls"},
		},
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		user := func(password string) string {
			return fmt.Sprintf("sasl: {mechanism: %s, username: keyheat, password: %s}", mechanism, password)
		}
		setups[mechanism] = setup{
			[]kfake.Opt{kfake.EnableSASL(), kfake.Superuser("PLAIN", "test", "test"), kfake.Superuser(mechanism, "keyheat", password)},
			kgo.SASL(plain.Auth{User: "test", Pass: "test"}.AsMechanism()), user(password),
			map[string]string{"": "kafka.sasl", user("not-" + password): "kafka.sasl"},
		}
	}
	for name, setup := range setups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := fakeSite(t, setup.client, setup.broker...).Rig(t, 1)
			for mistake, advice := range setup.mistakes {
				r.Policy.Kafka = mistake
				report := finish(t, r, 1, "check")
				if testkit.ExpectParts(t, report, "cannot reach Kafka", advice); strings.Contains(report, password) {
					t.Errorf("the password is in:\n%s", report)
				}
			}
			r.Policy.Kafka = setup.right
			requirePages(t, r)
		})
	}
}

// The user has what keyheat check lists, and nothing more.
func TestListedACLsAreEnough(t *testing.T) {
	t.Parallel()
	allow := func(resource kmsg.ACLResourceType, prefix string, operations ...kmsg.ACLOperation) (acls []kfake.ACL) {
		for _, operation := range operations {
			acls = append(acls, kfake.ACL{Resource: resource, Name: prefix, Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true})
		}
		return acls
	}
	const read, write = kmsg.ACLOperationRead, kmsg.ACLOperationWrite
	acls := slices.Concat(
		allow(kmsg.ACLResourceTypeTopic, "rig1-", read),
		allow(kmsg.ACLResourceTypeTopic, "rig1.", read, write, kmsg.ACLOperationCreate),
		allow(kmsg.ACLResourceTypeGroup, "rig1", read),
		allow(kmsg.ACLResourceTypeTransactionalId, "rig1.", write))
	r := fakeSite(t, kgo.SASL(plain.Auth{User: "test", Pass: "test"}.AsMechanism()), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser("PLAIN", "test", "test"), kfake.User("PLAIN", "keyheat", "pw", acls...), kfake.User("PLAIN", "nobody", "pw")).Rig(t, 1)
	r.Policy.Kafka = "sasl: {mechanism: plain, username: nobody, password: pw}"
	testkit.ExpectParts(t, finish(t, r, 1, "check"), "missing ACL: Read on topic "+r.Access, "missing ACL: Write on topic "+r.Own("summaries"),
		"missing ACL: Write on transactional id "+r.Own(detectTask))
	r.Policy.Kafka = "sasl: {mechanism: plain, username: keyheat, password: pw}"
	requirePages(t, r)
}

func fakeSite(t *testing.T, client kgo.Opt, options ...kfake.Opt) *rig.Site {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	testkit.Must(t, err)
	t.Cleanup(cluster.Close)
	return rig.NewSite(t, cluster.ListenAddrs()[0], client)
}

// requirePages has every one of a replica's clients at work.
func requirePages(t *testing.T, r *rig.Rig) {
	replica := r.Start(1)[0]
	r.Traffic(rig.Load{}).Heat(hot, overloaded)
	testkit.ExpectParts(t, r.AwaitMessages(1)[0].Title(), hotKey)
	replica.AwaitBody("/api/v1/hotlist", hotKey)
}
