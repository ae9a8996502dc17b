//go:build integration

package servers

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/family"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
)

// A request is sent byte for byte, from an address of the loopback network.
type request struct{ method, target, from, header string }

type proxyServer struct {
	*testkit.Process
	t             *testing.T
	port, logFile string
}

// placed gives the lines of a command that its comments send to a place.
func placed(command, place string) (lines string) {
	var here bool
	for line := range strings.Lines(command) {
		if strings.HasPrefix(line, "#") {
			here = strings.Contains(line, place)
		}
		if here {
			lines += line
		}
	}
	return lines + "\n"
}

const proxyLayout = `$remote_addr - - [$time_local] "$request" $status $body_bytes_sent "$http_x_forwarded_for" "$http_user_agent"`

// startProxy runs nginx or HAProxy with a command's lines in their places.
func startProxy(t *testing.T, format, origin, command string) *proxyServer {
	t.Helper()
	p := &proxyServer{t: t, port: testkit.FreePort(t)}
	listeners := []string{"127.0.0.1:" + p.port}
	if hasIPv6() {
		listeners = append(listeners, "[::1]:"+p.port)
	}
	if format == "haproxy" {
		p.Process = testkit.Start(t, exec.Command("haproxy", "-f", testkit.WriteFile(t, "haproxy.cfg", `
global
  log stdout format raw local0
defaults
  mode http
  timeout connect 1m
  timeout client 1m
  timeout server 1m
frontend web
  log global
  option httplog
  option dontlognull
  bind `+strings.Join(listeners, ",")+"\n"+placed(command, "frontend")+`
  default_backend origin
backend origin
  server one `+origin+"\n"+placed(command, "end of the file"))))
	} else {
		config := testkit.WriteFile(t, "nginx.conf", `daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {}
http {
  log_format test '`+proxyLayout+`';
  access_log access.log test;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  proxy_cache_path cache keys_zone=pages:1m;
  server {
    listen `+strings.Join(listeners, "; listen ")+";\n"+placed(command, "in server")+`
    location / { proxy_pass http://`+origin+`; proxy_cache pages; `+placed(command, "proxy_cache")+` }
  }
`+placed(command, "end of http")+"}")
		p.Process = testkit.Start(t, exec.Command(nginxPath(), "-e", "stderr", "-p", filepath.Dir(config), "-c", config))
		p.logFile = filepath.Join(filepath.Dir(config), "access.log")
	}
	p.AwaitListening(listeners[0])
	return p
}

func hasIPv6() bool {
	listener, err := net.Listen("tcp", "[::1]:0")
	return err == nil && listener.Close() == nil
}

func (p *proxyServer) status(r request) int {
	p.t.Helper()
	from, to := net.ParseIP(cmp.Or(r.from, "127.0.0.1")), "127.0.0.1"
	if from.To4() == nil {
		to = "::1"
	}
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: from}}).Dial("tcp", net.JoinHostPort(to, p.port))
	testkit.Must(p.t, err)
	defer conn.Close()
	testkit.Must(p.t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n%s\r\n\r\n", cmp.Or(r.method, "GET"), cmp.Or(r.target, "/"), cmp.Or(r.header, "Accept: */*"))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testkit.Must(p.t, err)
	testkit.Must(p.t, response.Body.Close())
	return response.StatusCode
}

// statuses sends a request several times, and gives each run of like answers once.
func (p *proxyServer) statuses(r request) string {
	p.t.Helper()
	var all []int
	for range 12 {
		all = append(all, p.status(r))
	}
	return fmt.Sprint(slices.Compact(all))
}

// firstRecord is the first request of the server's own log, as keyheat reads it.
func (p *proxyServer) firstRecord(config ingest.Config) ingest.Record {
	p.t.Helper()
	var line string
	p.Await(func() error {
		log, _ := os.ReadFile(p.logFile) // HAProxy has none
		var whole bool
		if line, _, whole = strings.Cut(string(log)+p.Stdout(), "\n"); !whole {
			return errors.New("nothing is logged")
		}
		return nil
	})
	parser, err := ingest.NewParser(config)
	testkit.Must(p.t, err)
	records, err := parser.Parse([]byte(line), nil)
	testkit.Must(p.t, err)
	return records[0]
}

func startOrigin(t *testing.T, handle http.HandlerFunc) string {
	origin := httptest.NewServer(handle)
	t.Cleanup(origin.Close)
	return origin.Listener.Addr().String()
}

func TestAProxysLinesLimitTheCulpritAndNoOther(t *testing.T) {
	const awkward = `/a'b"c\d;$host{e}(f|.*)[g]?h=$(id)&i=%27%20`
	key := func(r ingest.Record) alert.Incident { return alert.Incident{Key: string(r.Key)} }
	caller := func(r ingest.Record) alert.Incident { return alert.Incident{Caller: string(r.Caller)} }
	inFamily := func(r ingest.Record) alert.Incident {
		return alert.Incident{Op: string(r.Op), Family: string(family.Namer{}.Append(nil, r.Key))}
	}
	prefix := func(ingest.Record) alert.Incident { return alert.Incident{Prefix: "/ex.port/"} }
	forwarded := func(list string) request { return request{header: "X-Forwarded-For: " + list} }
	agent := func(name string) request { return request{header: "User-Agent: " + name} }
	both, nginx := []string{"combined", "haproxy"}, []string{"nginx"}
	t.Parallel()
	origin := startOrigin(t, func(http.ResponseWriter, *http.Request) {})
	for name, c := range map[string]struct {
		formats []string
		fields  map[string]string
		blame   func(ingest.Record) alert.Incident
		// The first culprit's request gives the names, and the last is the one tried.
		culprit, others []request
	}{
		"key":      {both, nil, key, []request{{target: "/a.b?q=%2F"}}, []request{{target: "/axb?q=%2F"}, {target: "/a.b"}, {target: "/a.b?q=%2Fx"}}},
		"awkward":  {both, nil, key, []request{{target: awkward}}, []request{{target: awkward + "x"}, {target: "/a"}}},
		"UTF-8":    {nginx, nil, key, []request{{target: "/café"}}, []request{{target: "/cafe"}}},
		"no query": {both, map[string]string{"key": "path"}, key, []request{{target: "/a?x=1"}, {target: "/a?y=2"}}, []request{{target: "/ab"}, {target: "/a/b"}}},
		"prefix":   {both, nil, prefix, []request{{target: "/ex.port/a/b?c"}}, []request{{target: "/exxport/a"}, {target: "/b/ex.port/"}}},
		"family": {
			both, nil, inFamily, []request{{method: "DELETE", target: "/users/12?page=3"}, {method: "DELETE", target: "/users/977?page=1"}},
			[]request{{target: "/users/12?page=3"}, {method: "DELETE", target: "/users/12/cart?page=3"}},
		},
		"address": {both, nil, caller, []request{{from: "127.0.0.2"}}, []request{{}, {from: "127.0.0.22"}}},
		"IPv6":    {both, nil, caller, []request{{from: "::1"}}, []request{{}}},
		"forwarded": {
			nginx, map[string]string{"caller": "http_x_forwarded_for:address"}, caller, []request{forwarded("192.0.2.8, 10.0.0.1"), forwarded("192.0.2.8")},
			[]request{forwarded("192.0.2.80"), forwarded("192.0.2.9, 192.0.2.8"), {}},
		},
		"forwarded IPv6": {
			nginx, map[string]string{"caller": "http_x_forwarded_for:address"}, caller, []request{forwarded("2001:db8::1, 10.0.0.1"), forwarded("[2001:db8::1]:443")},
			[]request{forwarded("2001:db8::1:5")},
		},
		"agent": {
			[]string{"combined"}, map[string]string{"caller": "user_agent"}, caller, []request{agent(`Bot/1.0 ('; } $host "x" \n #)`)}, []request{agent("Bot/1.0"), {}},
		},
	} {
		for _, format := range c.formats {
			t.Run(name+" in "+format, func(t *testing.T) {
				if name == "IPv6" && !hasIPv6() {
					t.Skip("this host has no ::1")
				}
				config := ingest.Config{Format: format, Fields: c.fields}
				if format == "nginx" {
					config.LogFormat = proxyLayout
				}
				before := startProxy(t, format, origin, "")
				before.status(c.culprit[0])
				named := c.blame(before.firstRecord(config))
				for want, usualRate := range map[string]float64{"[200 429]": 0, "[429]": 0.1} { // at its usual rate, it has become costly
					in := alerttest.Flood(named)
					in.Evidence.Blame.UsualRate = usualRate
					remedy.Advise(&in, remedy.Context{Headroom: 0.7, Log: remedy.Log{Config: config}})
					command := in.Remedies[0].Command
					after := startProxy(t, format, origin, command)
					if got := after.statuses(c.culprit[len(c.culprit)-1]); !strings.HasPrefix(got, strings.TrimSuffix(want, "]")) {
						t.Errorf("the culprit %+v got %s, want %s, under\n%s", named.Culprits(), got, want, command)
					}
					for _, other := range c.others {
						if got := after.statuses(other); got != "[200]" {
							t.Errorf("%+v got %s under\n%s", other, got, command)
						}
					}
				}
			})
		}
	}
}

func TestAProxysLimitIsNoBanWhileAFloodLasts(t *testing.T) {
	t.Parallel()
	origin := startOrigin(t, func(http.ResponseWriter, *http.Request) {})
	for _, format := range []string{"combined", "haproxy"} {
		in := alerttest.Flood(alert.Incident{Key: "/a"})
		in.Evidence.Blame.Rate = 18
		remedy.Advise(&in, remedy.Context{Headroom: 0.7, Log: remedy.Log{Config: ingest.Config{Format: format}}})
		p, deadline := startProxy(t, format, origin, in.Remedies[0].Command), time.Now().Add(testkit.Patience)
		for _, want := range []int{200, 429, 200, 429, 200} {
			for ; p.status(request{target: in.Key}) != want; time.Sleep(5 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("no further %d under\n%s", want, in.Remedies[0].Command)
				}
			}
		}
	}
}

func TestAReplayGivesTheLinesOfTheProxyThatWroteItsLog(t *testing.T) {
	t.Parallel()
	origin := startOrigin(t, func(http.ResponseWriter, *http.Request) {})
	for format, line := range map[string]func(at time.Time, from, target string, ms int) string{
		"combined": func(at time.Time, from, target string, ms int) string {
			return fmt.Sprintf(`%s - - [%s] "GET %s HTTP/1.1" 200 9 "-" "-" %.3f`, from, at.Format("02/Jan/2006:15:04:05 -0700"), target, float64(ms)/1000)
		},
		"haproxy": func(at time.Time, from, target string, ms int) string {
			return fmt.Sprintf(`%s:4000 [%s] web origin/one 0/0/0/%[3]d/%[3]d 200 9 - - ---- 1/1/0/0/0 0/0 "GET %s HTTP/1.1"`, from, at.Format("02/Jan/2006:15:04:05.000"), ms, target)
		},
	} {
		var log strings.Builder
		for n := range 9000 {
			at, target, ms := time.Unix(1_772_373_600, 0).UTC().Add(time.Duration(n)*10*time.Millisecond), fmt.Sprint("/item/", n%500), 5
			if n%20 == 0 {
				target = "/report"
			}
			if n >= 6000 && target == "/report" {
				ms = 1500
			} else if n >= 6000 && n%3 > 0 {
				ms = 150
			}
			fmt.Fprintln(&log, line(at, fmt.Sprint("10.0.0.", n%97), target, ms))
		}
		page := onlyPage(t, replay(t, testkit.Binary(t), testkit.WriteFile(t, "access.log", log.String())))
		p := startProxy(t, format, origin, page.Remedies[0].Command)
		if culprit, other := p.statuses(request{target: "/report"}), p.statuses(request{target: "/item/1"}); culprit != "[429]" || other != "[200]" {
			t.Errorf("%s: got %s and %s after %+v", format, culprit, other, page.Remedies[0])
		}
	}
}

func TestNginxsLinesEndAStampede(t *testing.T) {
	t.Parallel()
	var fetches atomic.Int32
	refilling, release := make(chan struct{}), make(chan struct{})
	origin := startOrigin(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=1")
		if fetches.Add(1) == 2 {
			close(refilling)
			<-release
		}
	})
	defer close(release)
	in := alerttest.Example("stampede")
	remedy.Advise(&in, remedy.Context{Headroom: 0.7, Log: remedy.Log{Config: ingest.Config{Format: "combined"}}})
	p := startProxy(t, "combined", origin, in.Remedies[0].Command)
	go func() {
		for fetches.Load() < 2 && t.Context().Err() == nil {
			if response, err := http.Get("http://127.0.0.1:" + p.port + in.Key); err == nil {
				response.Body.Close()
			}
			time.Sleep(50 * time.Millisecond)
		}
	}()
	select {
	case <-refilling:
	case <-time.After(testkit.Patience):
		t.Fatal("the page never expired")
	}
	if got := p.statuses(request{target: in.Key}); got != "[200]" || fetches.Load() != 2 {
		t.Errorf("while one request refills it, others got %s, with %d fetches in all", got, fetches.Load())
	}
}
