// Package observability tests the dashboards, rules, compose file and status page.
// The tests behind the integration tag need prometheus, promtool, docker-compose
// and chromium on PATH.
package observability
