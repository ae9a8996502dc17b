package main

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/web/page"
)

// writeReport looks at the path once more, since a replay can take minutes.
func writeReport(path string, board *status.Board, input page.Input) error {
	var html bytes.Buffer
	if err := errors.Join(checkReportPath(path), page.WriteReport(&html, board, input)); err != nil {
		return err
	}
	return os.WriteFile(path, html.Bytes(), 0o666)
}

// checkReportPath refuses a file that is not keyheat's to replace. With --report *.log, the shell puts a log there.
func checkReportPath(path string) error {
	if path == "-" {
		return usagef("--report -: standard output is for the incidents, so name a file, such as report.html")
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(path))
		return err
	case err != nil:
		return err
	case isStream(info):
		return nil
	case info.Size() == 0 && filepath.Ext(path) == ".html": // any other empty file may be a log that was just rotated
		return nil
	case info.Mode().IsRegular() && holdsReport(path):
		return nil
	}
	return usagef("--report %s: that is not a report of keyheat's, so it is not replaced: name a new file, such as report.html", path)
}

func isStream(info fs.FileInfo) bool {
	stdout, err := os.Stdout.Stat()
	return info.Mode()&(fs.ModeCharDevice|fs.ModeNamedPipe) != 0 || err == nil && os.SameFile(info, stdout)
}

func holdsReport(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return page.IsReport(file)
}
