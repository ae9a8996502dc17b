// Package chaos kills, freezes and scales real replicas on Apache Kafka, and
// checks that keyheat's guarantees hold. Its tests need the build tag integration.
package chaos
