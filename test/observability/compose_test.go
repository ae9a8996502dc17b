//go:build integration

package observability

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit"
)

func TestComposeFile(t *testing.T) {
	t.Parallel()
	const webhook = "https://hooks.example.com/x"
	compose := exec.Command("docker-compose", "--file", inRepository("docker-compose.yml"), "config", "--format", "json")
	compose.Env = append(os.Environ(), "SLACK_WEBHOOK_URL="+webhook)
	var config struct {
		Services map[string]struct {
			Environment map[string]string
			Healthcheck struct{ Test []string }
			Volumes     []struct{ Source string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	testkit.Must(t, json.Unmarshal([]byte(testkit.Run(t, compose)), &config))

	for name, service := range config.Services {
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" || len(service.Healthcheck.Test) == 0 {
				t.Errorf("%s listens on %q, with the health check %v", name, port.HostIP, service.Healthcheck.Test)
			}
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	for _, name := range []string{"keyheat-1", "keyheat-2"} {
		environment := config.Services[name].Environment
		if environment["SLACK_WEBHOOK_URL"] != webhook || environment["KEYHEAT_INSTANCE"] != name {
			t.Errorf("%s has %v", name, environment)
		}
		if !strings.Contains(read(t, "dashboards/prometheus/prometheus.yml"), name+":9477") {
			t.Errorf("Prometheus does not scrape %s", name)
		}
	}
}
