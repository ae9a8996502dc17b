//go:build integration

package servers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/testkit"
)

const endingsFormat = `$msec $host "$request" $status $upstream_addr $upstream_response_time $limit_req_status $limit_conn_status`

// The stuck server never answers, so nginx times out and turns to the backup.
const endingsConfig = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  log_format own '` + endingsFormat + `';
  log_format appended '$host $remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" '
                      '$upstream_addr $upstream_response_time $limit_req_status $limit_conn_status';
  log_format json escape=json '{"host":"$host","request":"$request","status":$status,"upstream_addr":"$upstream_addr",'
                      '"upstream_response_time":"$upstream_response_time","limit_req_status":"$limit_req_status","limit_conn_status":"$limit_conn_status"}';
  access_log own.log own;
  access_log appended.log appended;
  access_log json.log json;
  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  uwsgi_temp_path temp;
  scgi_temp_path temp;
  limit_req_zone $uri zone=rate:1m rate=1r/m;
  limit_conn_zone $uri zone=open:1m;
  upstream pair { server %[2]s max_fails=0; server %[3]s backup; }
  server {
    listen %[1]s;
    location /retried { proxy_pass http://pair; proxy_read_timeout 1s; }
    location /limited { proxy_pass http://%[3]s; limit_req zone=rate; }
    location /left { proxy_pass http://%[2]s; limit_conn open 1; }
  }
}
`

func TestHowNginxLogsRetriesLimitsAndClientsThatLeave(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{}, 2)
	stuck := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/left" {
			arrived <- struct{}{}
		}
		<-r.Context().Done()
		if r.URL.Path == "/left" {
			arrived <- struct{}{}
		}
	}))
	t.Cleanup(stuck.Close)
	healthy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(healthy.Close)
	addr, stuckAddr := testkit.FreeAddr(t), stuck.Listener.Addr().String()
	config := testkit.WriteFile(t, "nginx.conf", fmt.Sprintf(endingsConfig, addr, stuckAddr, healthy.Listener.Addr()))
	nginx := testkit.Start(t, exec.Command(nginxPath(), "-e", "stderr", "-p", filepath.Dir(config), "-c", config))
	nginx.AwaitListening(addr)

	get := func(ctx context.Context, path string) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
		if err != nil {
			return err
		}
		request.Host, request.Close = "shop.example", true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	for _, path := range []string{"/retried", "/limited", "/limited"} {
		testkit.Must(t, get(t.Context(), path))
	}
	waiting, leave := context.WithCancel(t.Context())
	defer leave()
	left := make(chan error)
	go func() { left <- get(waiting, "/left") }()
	<-arrived
	testkit.Must(t, get(t.Context(), "/left"))
	if leave(); !errors.Is(<-left, context.Canceled) {
		t.Fatal("the stuck server answered")
	}
	<-arrived // nginx has hung up too
	nginx.Signal(syscall.SIGQUIT)
	nginx.Wait()

	for name, access := range map[string]ingest.Config{
		"own.log":      {LogFormat: endingsFormat, Fields: map[string]string{"partition": "upstream_addr"}},
		"appended.log": {Fields: map[string]string{"partition": "extra1"}},
		"json.log":     {Fields: map[string]string{"partition": "upstream_addr"}},
	} {
		log, err := os.ReadFile(filepath.Join(filepath.Dir(config), name))
		testkit.Must(t, err)
		want := []string{"/retried stuck slow", "/limited", "/limited throttled", "/left throttled", "/left stuck abandoned"}
		if got := endingsIn(t, string(log), access, stuckAddr); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q, from\n%s", name, got, want, log)
		}
		if name == "appended.log" {
			if got := totals(t, string(log), "--by", "errors", "--field", "key=host+key"); !maps.Equal(got, map[string]int{"shop.example/left": 1}) {
				t.Errorf("the errors are %v", got)
			}
		}
	}
}

func endingsIn(t *testing.T, log string, access ingest.Config, stuck string) (endings []string) {
	t.Helper()
	parser, err := ingest.NewParser(access)
	testkit.Must(t, err)
	for line := range strings.Lines(log) {
		records, err := parser.Parse([]byte(line), nil)
		testkit.Must(t, err)
		r := records[0]
		ending := string(r.Key)
		add := func(word string, when bool) {
			if when {
				ending += " " + word
			}
		}
		add("stuck", string(r.Partition) == stuck)
		add("slow", ending == "/retried stuck" && r.LatencyMS >= 900)
		add("throttled", r.Throttled)
		add("abandoned", r.Abandoned)
		add("failed", r.Failed && !r.Abandoned)
		add("with no site", string(r.Tenant) != "shop.example")
		endings = append(endings, ending)
	}
	return endings
}
