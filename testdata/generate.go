// Command generate writes the logs in this folder. From the repository's root:
//
//	go run testdata/generate.go
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"time"
)

var start = time.Date(2026, 3, 1, 14, 0, 0, 0, time.UTC)

func main() {
	if err := errors.Join(write("testdata/access.log.gz", site()), write("testdata/social.jsonl.gz", social())); err != nil {
		log.Fatal(err)
	}
}

// site serves one request at a time, so a few slow reports make all others wait.
func site() []byte {
	type request struct {
		at   time.Time
		work time.Duration
		path string
	}
	rng := rand.New(rand.NewPCG(1, 1))
	var requests []request
	for _, at := range arrivals(rng, 0, 180, 60) {
		path := fmt.Sprint("/products/", popular(rng, 400))
		switch p := rng.Float64(); {
		case p < 0.25:
			path = "/"
		case p < 0.4:
			path = "/cart"
		}
		requests = append(requests, request{at, seconds(0.002 + 0.002*rng.ExpFloat64()), path})
	}
	for at := 60.0; at < 85; at += 0.25 + 0.15*rng.Float64() {
		requests = append(requests, request{start.Add(seconds(at)), seconds(0.22 + 0.04*rng.Float64()), "/reports/sales"})
	}
	slices.SortFunc(requests, func(a, b request) int { return a.at.Compare(b.at) })

	var lines []byte
	done := start
	for _, r := range requests {
		if r.at.After(done) {
			done = r.at
		}
		done = done.Add(r.work)
		lines = fmt.Appendf(lines, `198.51.100.%d - - [%s] "GET %s HTTP/1.1" 200 %d "-" "Mozilla/5.0" %.3f`+"\n",
			1+rng.IntN(200), done.Format("02/Jan/2006:15:04:05 -0700"), r.path, 900+100*len(r.path), done.Sub(r.at).Seconds())
	}
	return lines
}

// social has four partitions. Version v42 of its client, deployed in changes.jsonl, writes to one counter in a loop.
func social() []byte {
	rng := rand.New(rand.NewPCG(2, 2))
	var lines [][]byte
	add := func(at time.Time, op, prefix string, id int, version string) {
		lines = append(lines, fmt.Appendf(nil, `{"ts":%d,"key":"%s:%d","op":%q,"partition":"p%d","client":"web","version":%q}`+"\n",
			at.UnixMilli(), prefix, id, op, id%4, version))
	}
	for _, at := range arrivals(rng, 0, 100, 60) {
		add(at, "read", "post", popular(rng, 400), "v41")
	}
	for _, at := range arrivals(rng, 0, 100, 20) {
		add(at, "write", "likes", popular(rng, 400), "v41")
	}
	for _, at := range arrivals(rng, 40, 55, 300) {
		add(at, "write", "likes", 123, "v42")
	}
	slices.SortFunc(lines, bytes.Compare) // by time, with which each begins
	return bytes.Join(lines, nil)
}

// arrivals is a Poisson process of so many a second, between two seconds of the log.
func arrivals(rng *rand.Rand, from, to, rate float64) (times []time.Time) {
	for at := from; at < to; at += rng.ExpFloat64() / rate {
		times = append(times, start.Add(seconds(at)))
	}
	return times
}

// popular draws an id below n, with a chance of about 1/id.
func popular(rng *rand.Rand, n float64) int { return int(math.Pow(n, rng.Float64())) }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func write(path string, lines []byte) error {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(lines)
	return errors.Join(err, w.Close(), os.WriteFile(path, packed.Bytes(), 0o644))
}
