package logfile

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const minProgressBytes = 32 << 20

// A progress is a bar of the bytes read. A nil one shows nothing.
type progress struct{ *progressbar.ProgressBar }

func newProgress(out io.Writer, total int64) *progress {
	if file, ok := out.(*os.File); !ok || total < minProgressBytes || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return &progress{progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(out),
		progressbar.OptionSetDescription("reading"),
		progressbar.OptionShowBytes(true),
		progressbar.OptionSetWidth(30),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)}
}

// Write counts bytes. A file that grows past its bar is no reason to stop reading.
func (p *progress) Write(read []byte) (int, error) {
	_ = p.Add(len(read))
	return len(read), nil
}

func (p *progress) clear() {
	if p != nil {
		_ = p.Clear()
	}
}
