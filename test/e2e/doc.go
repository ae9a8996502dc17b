// Package e2e tests keyheat's Kafka commands as a user runs them: real
// processes, on kfake or, under the build tag integration, on Apache Kafka.
package e2e
