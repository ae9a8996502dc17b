package rig

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/keyheat/keyheat/internal/testkit"
)

// A Replica is one `keyheat run`.
type Replica struct {
	*testkit.Process
	URL        string
	rig        *Rig
	policyFile string
}

// Launch starts a replica with the policy as it now stands, and does not wait for it.
func (r *Rig) Launch() *Replica {
	r.t.Helper()
	return r.LaunchWith(r.Command("run"))
}

// LaunchWith is Launch for a command whose last argument is its policy.
func (r *Rig) LaunchWith(cmd *exec.Cmd) *Replica {
	r.t.Helper()
	addr, policyFile := testkit.FreeAddr(r.t), cmd.Args[len(cmd.Args)-1]
	cmd.Args = append(cmd.Args, "--listen", addr)
	return &Replica{Process: testkit.Start(r.t, cmd), URL: "http://" + addr, rig: r, policyFile: policyFile}
}

// Rewrite puts the policy as it now stands in the files of some replicas.
func (r *Rig) Rewrite(replicas ...*Replica) {
	r.t.Helper()
	for _, replica := range replicas {
		testkit.Must(r.t, os.WriteFile(replica.policyFile, []byte(r.policyText()), 0o600))
	}
}

// Post returns the body of a successful answer, and fails the test at any other.
func (p *Replica) Post(path, body string) []byte {
	p.rig.t.Helper()
	response, err := http.Post(p.URL+path, "application/json", strings.NewReader(body))
	testkit.Must(p.rig.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		p.rig.t.Fatalf("%s: %d %s %v", path, response.StatusCode, answer, err)
	}
	return answer
}

// Start starts that many replicas, and waits until they are ready.
func (r *Rig) Start(count int) (replicas []*Replica) {
	r.t.Helper()
	for range count {
		replicas = append(replicas, r.Launch())
	}
	for _, replica := range replicas {
		replica.AwaitReady()
	}
	return replicas
}

// Get returns the body of an answer. Any status but 200 is an error that holds the body.
func (p *Replica) Get(path string) ([]byte, error) {
	response, err := (&http.Client{Timeout: 20 * time.Second}).Get(p.URL + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return body, fmt.Errorf("%s: %d %s", path, response.StatusCode, body)
	}
	return body, err
}

// AwaitBody waits until the answer at a path holds the text.
func (p *Replica) AwaitBody(path, text string) {
	p.rig.t.Helper()
	p.Await(func() error {
		body, err := p.Get(path)
		if err == nil && !bytes.Contains(body, []byte(text)) {
			return fmt.Errorf("%s lacks %q: %.2000s", path, text, body)
		}
		return err
	})
}

// AwaitReady waits for /readyz.
func (p *Replica) AwaitReady() {
	p.rig.t.Helper()
	p.AwaitBody("/readyz", "")
}

// AwaitUnready waits until /readyz gives this reason, while /healthz is up.
func (p *Replica) AwaitUnready(reason string) {
	p.rig.t.Helper()
	p.Await(func() error {
		body, err := p.Get("/readyz")
		if err == nil || !strings.Contains(string(body), reason) {
			return fmt.Errorf("/readyz says %q, want a refusal with %q", body, reason)
		}
		return nil
	})
	_, err := p.Get("/healthz")
	testkit.Must(p.rig.t, err)
}

// Metric adds up the series of a counter or gauge that have all of these label values.
func (p *Replica) Metric(name string, labelValues ...string) (sum float64) {
	p.rig.t.Helper()
	var body []byte
	p.Await(func() (err error) {
		body, err = p.Get("/metrics")
		return err
	})
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	testkit.Must(p.rig.t, err)
	for _, series := range families[name].GetMetric() {
		missing := slices.Clone(labelValues)
		for _, label := range series.GetLabel() {
			missing = slices.DeleteFunc(missing, func(value string) bool { return value == label.GetValue() })
		}
		if len(missing) == 0 {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
		}
	}
	return sum
}

// AwaitMetric waits until a metric, added up over the replicas, is at least want, and returns it.
func (r *Rig) AwaitMetric(replicas []*Replica, want float64, name string, labelValues ...string) (sum float64) {
	r.t.Helper()
	r.Eventually(func() error {
		sum = 0
		for _, replica := range replicas {
			sum += replica.Metric(name, labelValues...)
		}
		if sum < want {
			time.Sleep(200 * time.Millisecond) // a scrape is not free
			return fmt.Errorf("%s%q is %v, want %v", name, labelValues, sum, want)
		}
		return nil
	})
	return sum
}

// Holds reports whether the replica's log says that it has a task, such as notify.slack.
func (p *Replica) Holds(task string) bool {
	log := []byte(p.Stderr())
	last := func(message string) int { return bytes.LastIndex(log, fmt.Appendf(nil, `%q,"duty":%q`, message, task)) }
	return !p.Exited() && last("took on a duty") > last("gave up a duty")
}

// Owner waits until one of the replicas holds a task, and returns its index.
func (r *Rig) Owner(replicas []*Replica, task string) (index int) {
	r.t.Helper()
	r.Eventually(func() error {
		if index = slices.IndexFunc(replicas, func(p *Replica) bool { return p.Holds(task) }); index < 0 {
			return fmt.Errorf("no replica holds %s", task)
		}
		return nil
	})
	return index
}
