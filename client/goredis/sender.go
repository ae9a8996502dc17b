package goredis

import (
	"reflect"
	"runtime"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A sender is the part of go-redis that has called a hook. It decides what a refusal would mean.
type sender uint8

const (
	theCaller    sender = iota
	autoPipeline        // its batch holds the commands of unrelated callers
	fullDuplex          // it sends a command whatever the hooks do
	aRouter             // a cluster or a ring, which has admitted the command, and may be sending it for the second time
)

// maxFrames is far more than a chain of hooks takes.
const maxFrames = 64

var goRedisMethods = reflect.TypeFor[redis.Client]().PkgPath() + "."

// findSender reads the stack, since go-redis gives a hook no other sign. That is slow, so it is only for a limited key.
func findSender() sender {
	var callers [maxFrames]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for reached := false; ; {
		frame, more := frames.Next()
		method, inGoRedis := strings.CutPrefix(frame.Function, goRedisMethods)
		switch {
		case !more, reached && !inGoRedis:
			return theCaller
		case strings.HasPrefix(method, "(*fdEngine)."):
			return fullDuplex
		case strings.HasPrefix(method, "(*AutoPipeliner).dispatch"):
			return autoPipeline
		case method == "(*ClusterClient).process", method == "(*Ring).process":
			return aRouter
		}
		reached = inGoRedis
	}
}
