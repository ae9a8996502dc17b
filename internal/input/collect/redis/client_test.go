package redis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	redigo "github.com/gomodule/redigo/redis"

	"github.com/keyheat/keyheat/internal/testkit"
)

// serve answers each command as answer says, and hangs up after an answer that ends in "bye".
func serve(t *testing.T, answer func(words []string) string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	converse := func(conn redigo.Conn, socket net.Conn) {
		defer conn.Close()
		for words, err := redigo.Strings(conn.Receive()); err == nil; words, err = redigo.Strings(conn.Receive()) {
			text := answer(words)
			if fmt.Fprint(socket, text); strings.HasSuffix(text, "bye\r\n") {
				return
			}
		}
	}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go converse(redigo.NewConn(socket, 0, 0), socket)
		}
	}()
	return listener.Addr().String()
}

func TestAConnectionThatClosedWhileIdleIsMadeAgain(t *testing.T) {
	c := &client{endpoint: endpoint{address: serve(t, func([]string) string { return "+bye\r\n" })}}
	defer c.close()
	for range 3 {
		if text, err := c.ask(t.Context(), "info"); text != "bye" || err != nil {
			t.Fatalf("got %q and %v", text, err)
		}
	}
}

func TestOnlyARefusedLoginFailsAPipeline(t *testing.T) {
	for toLogin, want := range map[string]string{
		"+OK": "",
		"-ERR AUTH <password> called without any password configured for the default user.": "",
		"-WRONGPASS invalid username-password pair":                                         "WRONGPASS",
	} {
		answers := map[string]string{"AUTH": toLogin, "hotkeys": "-NOPERM no", "info": "$2\r\nok"}
		c := &client{endpoint: endpoint{password: "secret", address: serve(t, func(words []string) string { return answers[words[0]] + "\r\n" })}}
		var pipe pipeline
		refused, needed := pipe.add("hotkeys", "get"), pipe.add("info")
		err := c.run(t.Context(), pipe, needed)
		c.close()
		if want != "" && fmt.Sprint(err) != want || want == "" && (err != nil || refused.err == nil || needed.text() != "ok") {
			t.Errorf("after %s: got %v, %+v and %+v", toLogin, err, refused, needed)
		}
	}
}

func TestAWaitForAnAnswerEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := &client{endpoint: endpoint{address: serve(t, func([]string) string { cancel(); return "" })}}
	if _, err := c.ask(ctx, "info"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		"redis://":                                "localhost:6379   false 0",
		"VALKEYS://ann:p%40ss@[::1]/2":            "[::1]:6379 ann p@ss true 2",
		"redis://cache:7000?db=1&dial_timeout=3s": "cache:7000   false 1",
		"redis://cache?db=secret":                 "",
		"redis://:secret@cache?ssl=true":          "",
		"redis://:12?secret@cache":                "",
		"redis://:12/secret@cache":                "",
	} {
		e, err := parseURL(text)
		if got := fmt.Sprint(e.address, " ", e.username, " ", e.password, " ", e.tls != nil, " ", e.database); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s gives %q and %v", text, got, err)
		}
	}
}
