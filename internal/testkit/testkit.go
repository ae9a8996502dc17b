// Package testkit holds what tests share: the keyheat binary, processes, ports and waiting.
// All that a helper starts listens on loopback and ends with its test.
package testkit

import (
	"bytes"
	"compress/gzip"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const pollInterval = 25 * time.Millisecond

// Eventually calls check until it returns nil, and fails the test with its last
// error after timeout. Make that generous: only a failing test waits it out.
func Eventually(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(timeout); ; time.Sleep(pollInterval) {
		expired := time.Now().After(deadline)
		err := check()
		if err == nil {
			return
		}
		if expired {
			t.Fatalf("after %v: %v", timeout, err)
		}
	}
}

// FreeAddr returns a loopback host:port for a server to listen on.
func FreeAddr(t testing.TB) string {
	t.Helper()
	defer holdForks()() // or a child would keep the listener open until its exec, and pass for the server
	// A connection that the listener's side closes first leaves the port in
	// TIME_WAIT: a server may bind it, but the kernel gives it to nobody else.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	Must(t, err)
	defer client.Close()
	server, err := listener.Accept()
	Must(t, err)
	Must(t, server.Close())
	return listener.Addr().String()
}

// FreePort is the port of a FreeAddr.
func FreePort(t testing.TB) string {
	t.Helper()
	_, port, err := net.SplitHostPort(FreeAddr(t))
	Must(t, err)
	return port
}

// WriteFile writes a file in a new temporary folder, and returns its path.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Gzipped compresses a text.
func Gzipped[T string | []byte](text T) T {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // to memory
	_ = w.Close()
	return T(out.Bytes())
}
