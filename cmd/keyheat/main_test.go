package main

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	// The long tests mostly wait, so more can run than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){"keyheat": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"traffic": traffic, "exits": exits},
	})
}

// traffic FILE FROM TO RATE FIELDS appends native records, from one second of
// 14:00 to another. # in FIELDS counts the records, and % counts them modulo 4.
func traffic(ts *testscript.TestScript, _ bool, args []string) {
	number := func(i int) int {
		n, err := strconv.Atoi(args[i])
		ts.Check(err)
		return n
	}
	file, err := os.OpenFile(ts.MkAbs(args[0]), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	ts.Check(err)
	defer file.Close()
	var lines strings.Builder
	start, rate := time.Date(2026, 3, 1, 14, 0, number(1), 0, time.UTC), number(3)
	for i := range (number(2) - number(1)) * rate {
		fields := strings.NewReplacer("#", strconv.Itoa(i), "%", strconv.Itoa(i%4)).Replace(args[4])
		fmt.Fprintf(&lines, `{"ts":%d,%s}`+"\n", start.Add(time.Duration(i)*time.Second/time.Duration(rate)).UnixMilli(), fields)
	}
	_, err = file.WriteString(lines.String())
	ts.Check(err)
}

// exits CODE ARGS... runs keyheat, and wants that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("keyheat", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}
