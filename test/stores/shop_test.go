//go:build integration

package stores

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"github.com/keyheat/keyheat/internal/testkit"
)

const (
	shopLogFormat = `$msec "$request" $status $body_bytes_sent $request_time`
	shopNginx     = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events { worker_connections 1000; }
http {
  log_format timed '` + shopLogFormat + `';
  access_log /dev/stdout timed;
  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  uwsgi_temp_path temp;
  scgi_temp_path temp;
  upstream shop { server %s; keepalive 32; }
  server {
    listen %s;
    location / {
      proxy_pass http://shop;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_read_timeout 250ms;
    }
  }
}
`
	recommendations = "recs:global"
	products        = 500
)

// A shop is nginx, before a small service, before Redis, with its visitors.
type shop struct {
	cache *redisServer
	log   *os.File // nginx's access log
	// recommends has one visit in five ask for recommendations, which sorts one large list.
	recommends atomic.Bool
}

func startShop(t *testing.T) *shop {
	s := &shop{cache: startRedis(t, oldRedis)}
	for range 5 {
		s.cache.fillList(recommendations)
	}
	for id := range products {
		s.cache.do(fmt.Sprintf("set product:%d %s", id, private))
	}
	service := httptest.NewServer(s.service())
	t.Cleanup(service.Close)

	address := testkit.FreeAddr(t)
	config := testkit.WriteFile(t, "nginx.conf", fmt.Sprintf(shopNginx, service.Listener.Addr(), address))
	program, err := exec.LookPath("nginx")
	if err != nil {
		program = "/usr/sbin/nginx" // which Debian leaves out of a user's PATH
	}
	nginx := exec.Command(program, "-e", "stderr", "-p", filepath.Dir(config), "-c", config)
	log, written, err := os.Pipe()
	testkit.Must(t, err)
	defer written.Close()
	t.Cleanup(func() { _ = log.Close() })
	s.log, nginx.Stdout = log, written
	testkit.Start(t, nginx).AwaitListening(address)
	s.visit(t, "http://"+address)
	return s
}

func (s *shop) service() http.Handler {
	answer := func(w http.ResponseWriter, reply redis.Cmder) {
		if reply.Err() != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprintln(w, "a page")
	}
	sorters := semaphore.NewWeighted(8)
	routes := http.NewServeMux()
	routes.HandleFunc("/products/{id}", func(w http.ResponseWriter, r *http.Request) {
		answer(w, s.cache.Get(r.Context(), "product:"+r.PathValue("id")))
	})
	routes.HandleFunc("/recommendations", func(w http.ResponseWriter, r *http.Request) {
		if sorters.Acquire(r.Context(), 1) == nil {
			defer sorters.Release(1)
			answer(w, s.cache.Sort(r.Context(), recommendations, &redis.Sort{Count: 10, Order: "DESC"}))
		}
	})
	return routes
}

// visit sends 100 requests a second until the test ends. As people do, the visitors do not wait for each other.
func (s *shop) visit(t *testing.T, url string) {
	const maxInFlight = 100
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxInFlight}, Timeout: testkit.Patience}
	inFlight := semaphore.NewWeighted(maxInFlight)
	var visitors sync.WaitGroup
	t.Cleanup(visitors.Wait)
	repeat(t, 1, 10*time.Millisecond, func(ctx context.Context) {
		path := fmt.Sprint("/products/", rand.IntN(products))
		if s.recommends.Load() && rand.IntN(5) == 0 {
			path = "/recommendations"
		}
		if !inFlight.TryAcquire(1) {
			return
		}
		visitors.Go(func() {
			defer inFlight.Release(1)
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url+path, nil) // the URL is sound
			if response, err := client.Do(request); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
			}
		})
	})
}
