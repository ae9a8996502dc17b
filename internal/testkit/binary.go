package testkit

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
)

// Root returns the folder of the module under test.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Binary returns the path of a keyheat built from this tree. The build is done
// once for all of a package's tests.
func Binary(t testing.TB) string {
	t.Helper()
	program, err := built()
	Must(t, err)
	path := filepath.Join(t.TempDir(), "keyheat")
	// A process forked during the write would hold the file open, and so keep it from running.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Must(t, os.WriteFile(path, program, 0o700))
	return path
}

// built keeps the program in memory, so that no TestMain has to remove it.
var built = sync.OnceValues(func() ([]byte, error) {
	folder, err := os.MkdirTemp("", "keyheat-build")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	dependOnSources()
	path := filepath.Join(folder, "keyheat")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "./cmd/keyheat")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building keyheat: %w\n%s", err, output)
	}
	return os.ReadFile(path)
})

// dependOnSources lists every folder. go test reuses a result until something
// that the test itself opened has changed, and knows nothing of the build above.
func dependOnSources() {
	_ = filepath.WalkDir(Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return nil
	})
}
