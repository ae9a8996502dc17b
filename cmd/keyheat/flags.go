package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/timetext"
	"github.com/keyheat/keyheat/internal/policy"
)

// A choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func (c choice) String() string { return *c.value }
func (choice) Type() string     { return "word" }

func (c choice) Set(word string) error {
	if !slices.Contains(c.allowed, word) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = word
	return nil
}

func choiceFlag(cmd *cobra.Command, value *string, name, initial, usage string, allowed ...string) {
	*value = initial
	cmd.Flags().Var(choice{value, allowed}, name, usage+": "+strings.Join(allowed, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
}

func configFlag(cmd *cobra.Command, path *string, required bool) {
	cmd.Flags().StringVarP(path, "config", "c", "", "the policy `file`")
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml"))
	if required {
		cobra.CheckErr(cmd.MarkFlagRequired("config"))
	}
}

func loadPolicy(path string) (*policy.Policy, error) {
	p, err := policy.Load(path)
	if err != nil {
		return nil, usageError{err}
	}
	return p, nil
}

type outputFlag struct{ format string }

func (o *outputFlag) register(cmd *cobra.Command) {
	choiceFlag(cmd, &o.format, "output", "text", "how to print results", "text", "json")
}

func (o *outputFlag) json() bool { return o.format == "json" }

// print writes a command's result as a line of JSON, or else its text.
func (o *outputFlag) print(out io.Writer, result any, text string) error {
	if o.json() {
		return json.NewEncoder(out).Encode(result)
	}
	_, err := fmt.Fprintln(out, text)
	return err
}

func (o *outputFlag) printer(out io.Writer) func(alert.Incident) error {
	if o.json() {
		// An encoder that has failed once writes no more.
		return func(in alert.Incident) error { return json.NewEncoder(out).Encode(in) }
	}
	return (&incidentPrinter{out: out, shown: map[string]alert.Incident{}}).print
}

type logFlags struct{ level, style string }

func (l *logFlags) register(cmd *cobra.Command, level, style string) {
	choiceFlag(cmd, &l.level, "log-level", level, "the least level that keyheat logs", "debug", "info", "warn", "error")
	choiceFlag(cmd, &l.style, "log-output", style, "how keyheat writes its own log", "text", "json")
}

func (l *logFlags) logger(out io.Writer) *slog.Logger {
	var level slog.Level
	cobra.CheckErr(level.UnmarshalText([]byte(l.level)))
	options := &slog.HandlerOptions{Level: level}
	if l.style == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

// A timeFlag takes a time, or an age.
type timeFlag struct{ time.Time }

func (*timeFlag) Type() string { return "time" }

func (f *timeFlag) String() string {
	if f.IsZero() {
		return ""
	}
	return f.UTC().Format(time.RFC3339)
}

func (f *timeFlag) Set(text string) (err error) {
	f.Time, err = timetext.ParseTime(text, time.Now())
	return err
}
