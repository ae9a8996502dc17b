// Package install builds a service outside the checkout, with the commands that the manual gives.
package install

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	// This puts the service's modules in the module cache, and has a change to the library run the test again.
	_ "github.com/keyheat/keyheat/client/goredis"
	"github.com/keyheat/keyheat/internal/testkit"
)

// manualsClone is where the manual supposes the checkout to be.
const manualsClone = "../keyheat"

var installBlock = regexp.MustCompile("(?ms)^## Install$.*?^```sh\n(.*?)^```")

func TestAServiceOutsideTheCheckoutBuildsAndReports(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	testkit.Must(t, err)
	manual, err := os.ReadFile(filepath.Join(checkout, "docs", "client.md"))
	testkit.Must(t, err)
	block := installBlock.FindSubmatch(manual)
	if block == nil {
		t.Fatal("the manual has no commands under Install")
	}

	service := t.TempDir()
	testkit.Must(t, os.CopyFS(service, os.DirFS("testdata")))
	run(t, service, "go", "mod", "init", "example.com/shop")
	for line := range strings.Lines(string(block[1])) {
		words := strings.Fields(line)
		for i, word := range words {
			words[i] = strings.ReplaceAll(word, manualsClone, checkout)
		}
		run(t, service, words...)
	}
	run(t, service, "go", "build", "-buildvcs=false", "-o", "shop", ".")

	var reported atomic.Bool
	keyheat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, `{"keys": []}`)
			return
		}
		unzipped, err := gzip.NewReader(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if batch, _ := io.ReadAll(unzipped); strings.Contains(string(batch), "product:1") {
			reported.Store(true)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	defer keyheat.Close()
	if got := run(t, service, filepath.Join(service, "shop"), keyheat.URL); got != "{kettle 2000} <nil> <nil>\n" {
		t.Errorf("the service printed %q", got)
	}
	if !reported.Load() {
		t.Error("the service did not report its read")
	}
}

// run lets go use nothing but the module cache.
func run(t *testing.T, dir string, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOSUMDB=off", "GOWORK=off", "GOFLAGS=")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(words, " "), err, output)
	}
	return string(output)
}
