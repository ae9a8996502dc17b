// Package servers tests keyheat with a real nginx, Redis Cluster and Alertmanager. It needs
// nginx, redis-server, redis-cli, prometheus-alertmanager and the build tag integration.
package servers
