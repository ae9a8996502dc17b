package policy

import (
	"fmt"
	"strings"
	"testing"
)

// parseKafka puts each entry of the kafka section on a line of its own, the first on line 3.
func parseKafka(entries ...string) (*Policy, error) {
	text := "sources: [{name: shop}]\nkafka:\n  " + strings.Join(entries, "\n  ")
	return Parse("keyheat.yaml", []byte(text), func(string) (string, bool) { return "hunter2\n", true })
}

func oauthAt(address string) string {
	return fmt.Sprintf("sasl: {mechanism: OAUTHBEARER, token_url: %q, client_id: id, client_secret: '${SECRET}',", address)
}

func TestManagedLoginsAreRead(t *testing.T) {
	for _, address := range []string{"https://login.example/token", "http://127.0.0.1:1/token", "http://[::1]/token", "http://localhost/token"} {
		p, err := parseKafka(oauthAt(address), " scopes: api://kafka/.default, extensions: {logicalCluster: lkc-1}}")
		if err != nil {
			t.Fatal(err)
		}
		s := p.Kafka.SASL
		got := fmt.Sprintln(s.Mechanism, s.ClientSecret, s.Scopes, s.Extensions)
		if got != "oauthbearer hunter2 [api://kafka/.default] map[logicalCluster:lkc-1]\n" {
			t.Errorf("got %s", got)
		}
	}
	for _, spelling := range []string{"aws-msk-iam", "AWS_MSK_IAM"} {
		p, err := parseKafka("tls: {}", "sasl: {mechanism: "+spelling+"}")
		if err != nil || p.Kafka.SASL.Mechanism != SASLAWSIAM {
			t.Errorf("%s: got %+v and %v", spelling, p, err)
		}
	}
}

func TestKafkaMistakesAreRefusedWithTheirLine(t *testing.T) {
	oauth := oauthAt("https://login.example/token")
	for want, entries := range map[string][]string{
		"line 4: kafka.sasl.password: does not belong to the mechanism oauthbearer":      {oauth, " password: hunter2}"},
		"line 4: kafka.sasl.scopes: does not belong to the mechanism plain":              {"sasl: {mechanism: plain, username: a, password: hunter2,", " scopes: [a]}"},
		"line 5: kafka.sasl.client_secret: does not belong to the mechanism aws-msk-iam": {"tls: {}", "sasl: {mechanism: AWS_MSK_IAM,", " client_secret: hunter2}"},

		"line 3: kafka.sasl.mechanism: aws-msk-iam needs TLS":     {"sasl: {mechanism: aws-msk-iam}"},
		`line 3: kafka.sasl.mechanism: "gssapi" is not one of`:    {"sasl: {mechanism: GSSAPI}"},
		"line 3: kafka.sasl: needs a username and a password":     {"sasl: {mechanism: scram-sha-256}"},
		"line 3: kafka.sasl: needs a token_url":                   {"sasl: {mechanism: oauthbearer, client_id: a}"},
		"line 3: kafka.sasl.token_url: use https://":              {oauthAt("HTTP://localhost.example/?hunter2"), " }"},
		"line 3: kafka.sasl.token_url: want a URL":                {oauthAt("login.example/hunter2"), " }"},
		"line 4: kafka.sasl.scopes.1: want one scope":             {oauth, " scopes: [a, b c]}"},
		"line 4: kafka.sasl.extensions.auth: an extension's name": {oauth, " extensions: {auth: hunter2}}"},
		"line 4: kafka.sasl.extensions.pool: want a value":        {oauth, ` extensions: {pool: "hunter2\x01"}}`},

		"line 3: kafka.schema_registry.url: give the registry's address": {"schema_registry: {}"},
		"line 3: kafka.schema_registry.url: give one address":            {"schema_registry: {url: 'https://a:hunter2@registry.example'}"},
		"line 3: kafka.schema_registry: username and password":           {"schema_registry: {url: 'https://registry.example', password: hunter2}"},
		"line 4: kafka.schema_registry.tls: it applies to":               {"schema_registry: {url: 'http://registry.example',", " tls: {}}"},
	} {
		_, err := parseKafka(entries...)
		got := fmt.Sprint(err)
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, "\n") {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
