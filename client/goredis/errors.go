package goredis

import (
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A storeError keeps Redis's own words out of its text, since they may quote a key, an argument or a user's name.
type storeError struct {
	doing string
	cause error
}

// whileDoing returns nil if err is nil.
func whileDoing(doing string, err error) error {
	if err == nil {
		return nil
	}
	return &storeError{doing: doing, cause: err}
}

func (e *storeError) Unwrap() error { return e.cause }

func (e *storeError) Error() string { return "keyheat: " + e.doing + ": " + describe(e.cause) }

func describe(err error) string {
	var reply redis.Error
	switch {
	case !errors.As(err, &reply):
		return err.Error()
	case isOverflow(err):
		return errOverflow.Error()
	case isNotCounter(err):
		return errNotInteger.Error()
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	return "Redis answered " + code
}

var (
	errOverflow   = errors.New("the sum does not fit in 64 bits")
	errNotInteger = errors.New("the key holds the wrong kind of value")
)

func isOverflow(err error) bool { return hasCode(err, "increment or decrement would overflow") }

func isNotCounter(err error) bool { return hasCode(err, "WRONGTYPE", "value is not an integer") }
