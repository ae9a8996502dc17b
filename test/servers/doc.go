// Package servers tests keyheat on the output of a real nginx and a real Redis
// Cluster. It needs nginx, redis-server and redis-cli, and the build tag integration.
package servers
