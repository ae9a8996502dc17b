package main

import (
	"bytes"
	"io"
)

// labelOf begins a line about one of several sources. It is empty where there is no name.
func labelOf(name string) string {
	if name == "" {
		return ""
	}
	return name + ": "
}

// labelled puts a source's label before each line. Each write must hold whole lines.
func labelled(out io.Writer, name string) io.Writer { return labelWriter{out, labelOf(name)} }

type labelWriter struct {
	out   io.Writer
	label string
}

func (w labelWriter) Write(lines []byte) (int, error) {
	var text []byte
	for line := range bytes.Lines(lines) {
		text = append(append(text, w.label...), line...)
	}
	if _, err := w.out.Write(text); err != nil {
		return 0, err
	}
	return len(lines), nil
}
