// Package observability tests the dashboards, rules and compose file.
// The tests behind the integration tag need prometheus, promtool and docker-compose on PATH.
package observability
