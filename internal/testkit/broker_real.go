//go:build integration

package testkit

import (
	"net"
	"os/exec"
	"path/filepath"
)

// RealKafka reports whether Broker starts Apache Kafka.
const RealKafka = true

type node struct {
	folder, controllerPort string
	process                *Process
}

func (k *Kafka) create() {
	k.t.Helper()
	// A first download may outlast Patience.
	if output, err := kafkaScript("fetch").CombinedOutput(); err != nil {
		k.t.Fatalf("fetching Apache Kafka: %v\n%s", err, output)
	}
	k.folder, k.controllerPort = k.t.TempDir(), FreePort(k.t)
	k.Start()
}

// Start starts a broker that was killed or stopped, with its address and data,
// and returns once it serves its topics.
func (k *Kafka) Start() {
	k.t.Helper()
	_, port, err := net.SplitHostPort(k.Addr)
	Must(k.t, err)
	k.process = Start(k.t, kafkaScript("run", k.folder, port, k.controllerPort))
	k.process.Await(func() error { return k.serves() })
}

// Kill is kill -9.
func (k *Kafka) Kill() { k.process.Kill() }

// Stop shuts the broker down cleanly.
func (k *Kafka) Stop() {
	k.t.Helper()
	k.process.Stop()
}

// Restart is Stop, then Start.
func (k *Kafka) Restart() {
	k.t.Helper()
	k.Stop()
	k.Start()
}

func kafkaScript(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(Root(), "scripts", "kafka"), args...)
}
