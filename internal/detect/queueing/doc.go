// Package queueing holds only tests. They examine the diagnosis on a seeded model
// of stores and caches, in which a request is slow because it waited for a worker.
//
// A case runs on one shape of store, or with KEYHEAT_LONG_TESTS=1 on a few, with no capacity
// declared. It first checks its own premise, such as that bystanders suffer, and then the
// incidents. A failure that begins with "premise" is the model's, and any other the detector's.
//
//	go test ./internal/detect/queueing -seeds 5 -timeout 1h      # every shape
//	go test ./internal/detect/queueing -run LockedRow/sql -keep /tmp/logs
//
// -keep writes each run's records and policy, for keyheat replay.
package queueing
