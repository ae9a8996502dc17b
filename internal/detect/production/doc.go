// Package production holds only tests. They examine the judge on hours of seeded traffic with the everyday
// mess of real services, in which a request is slow because it waited for a worker.
//
// A healthy service must not page. An incident is marked by what the model knows and the log does not:
// whose requests are the cause, and how long the others were held up. A failure that begins with
// "premise" is the model's, and any other the detector's.
//
// go test runs a few cases on a fixed seed. With KEYHEAT_LONG_TESTS=1 it runs them all on a fresh seed,
// which is in each test's name.
//
//	go test ./internal/detect/production -seed 81723              # every case, on that seed
//	go test ./internal/detect/production -seeds 5 -timeout 1h     # on 5 fresh seeds, or 5 from -seed on
//	go test ./internal/detect/production -seed 7 -run /locked_row -v -keep /tmp/logs
//
// The long form ends with its totals, which go test shows in this folder, or with -v.
// -keep writes each run's records and policy, for keyheat replay.
package production
