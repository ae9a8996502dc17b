//go:build integration

package collector

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
)

const nginxAround = `daemon off; master_process off; pid nginx.pid; events {}
http {
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  %s
  server { listen %s; location / { return 200; } }
}`

// fileUnder returns the first file to copy after a heading of the guide, with this machine's paths and addresses.
func fileUnder(t *testing.T, heading string, local *strings.Replacer) string {
	guide, err := os.ReadFile("../../docs/shippers.md")
	testkit.Must(t, err)
	block := regexp.MustCompile("(?s)# " + regexp.QuoteMeta(heading) + "\n.*?```\\w+\n(.*?)```").FindSubmatch(guide)
	if block == nil {
		t.Fatalf("the guide has no file under %q", heading)
	}
	return local.Replace(string(block[1]))
}

func TestTheGuidesFilesTakeNginxsLogToKeyheat(t *testing.T) {
	otelcol := os.Getenv("KEYHEAT_OTELCOL")
	if otelcol == "" {
		t.Skip("KEYHEAT_OTELCOL names no Collector")
	}
	kafka, folder, site := kafkatest.Broker(t), t.TempDir(), testkit.FreeAddr(t)
	kafka.CreateTopics(3, "nginx")
	local := strings.NewReplacer("/var/log/nginx", folder, "/var/lib", folder, "kafka:9092", kafka.Addr)

	nginxPath, _ := exec.LookPath("nginx")
	config := testkit.WriteFile(t, "nginx.conf", fmt.Sprintf(nginxAround, fileUnder(t, "1. Log how long each request took", local), site))
	testkit.Start(t, exec.Command(cmp.Or(nginxPath, "/usr/sbin/nginx"), "-e", "stderr", "-p", filepath.Dir(config), "-c", config)).AwaitListening(site)

	config = testkit.WriteFile(t, "otelcol.yaml", fileUnder(t, "OpenTelemetry Collector", local))
	noPort := testkit.WriteFile(t, "quiet.yaml", "service: {telemetry: {metrics: {level: none}}}")
	collector := testkit.Start(t, exec.Command(otelcol, "--config", config, "--config", noPort))
	collector.AwaitOutput("Everything is ready")
	time.Sleep(time.Second) // until it has found the log's end
	const requests = 300
	for i := range requests {
		answer, err := http.Get(fmt.Sprintf("http://%s/item/%d", site, i%3))
		testkit.Must(t, err)
		testkit.Must(t, answer.Body.Close())
	}

	policy := testkit.WriteFile(t, "keyheat.yaml", fileUnder(t, "3. Check what keyheat reads", local))
	var said []byte
	collector.Await(func() (err error) {
		said, err = exec.Command(testkit.Binary(t), "check", "--config", policy).CombinedOutput()
		if err != nil || !strings.Contains(string(said), fmt.Sprint(requests, " records parsed")) {
			return fmt.Errorf("check has not read every request (%w):\n%s", err, said)
		}
		return nil
	})
	t.Logf("%s", said)
	if text := string(said); !strings.Contains(text, "/item/") || !strings.Contains(text, "latency") || strings.Contains(text, "malformed") {
		t.Error("the requests were misread")
	}
}
