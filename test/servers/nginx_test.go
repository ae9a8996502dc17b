//go:build integration

package servers

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
)

// Without proxy_cache_lock, every request for an expired entry goes to the origin.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 1000; }
http {
  log_format cache '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
                   '"$http_referer" "$http_user_agent" $upstream_cache_status $request_time';
  access_log access.log cache;
  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  uwsgi_temp_path temp;
  scgi_temp_path temp;
  proxy_cache_path cache keys_zone=pages:1m;
  server {
    listen %s;
    location / {
      proxy_cache pages;
      proxy_pass %s;
    }
  }
}
`

func TestStampedeBehindNginx(t *testing.T) {
	const (
		// The slow page expires every few seconds. The logo is busier, and must not be blamed.
		slowPage, logo = "/products/42?currency=EUR", "/logo.png"
		maxInFlight    = 400
	)
	t.Parallel()
	keyheat := testkit.Binary(t)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		if r.RequestURI == slowPage {
			w.Header().Set("Cache-Control", "max-age=2")
			time.Sleep(time.Second)
		}
		fmt.Fprintln(w, "a page")
	}))
	defer origin.Close()
	addr := testkit.FreeAddr(t)
	config := testkit.WriteFile(t, "nginx.conf", fmt.Sprintf(nginxConfig, addr, origin.URL))
	nginx := testkit.Start(t, exec.Command(nginxPath(), "-e", "stderr", "-p", filepath.Dir(config), "-c", config))
	nginx.AwaitListening(addr)

	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxInFlight}, Timeout: testkit.Patience}
	get := func(path string) error {
		response, err := client.Get("http://" + addr + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", path, response.Status)
		}
		return err
	}
	testkit.Must(t, get(logo))
	testkit.Must(t, get(slowPage))
	var requests errgroup.Group
	requests.SetLimit(maxInFlight)
	pace(func(n int) bool {
		for path, times := range map[string]int{slowPage: 20, logo: 30, fmt.Sprint("/articles/", n%20): 1} {
			for range times {
				requests.Go(func() error { return get(path) })
			}
		}
		return n < 12*ticksASecond
	})
	testkit.Must(t, requests.Wait())
	client.CloseIdleConnections()
	nginx.Signal(syscall.SIGQUIT)
	nginx.Wait()

	page := onlyPage(t, replay(t, keyheat, filepath.Join(filepath.Dir(config), "access.log")))
	if page.Kind != alert.Stampede || page.Key != slowPage || page.Measure != "misses" {
		t.Errorf("got %s of %q by %s, want a stampede of %q", page.Kind, page.Key, page.Measure, slowPage)
	}
	wantRemedy(t, page, "coalesce")
}

// nginxPath allows for Debian, which leaves /usr/sbin out of a user's PATH.
func nginxPath() string {
	if path, err := exec.LookPath("nginx"); err == nil {
		return path
	}
	return "/usr/sbin/nginx"
}
