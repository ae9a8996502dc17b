// Package stores tests the collectors against real Redis, Valkey and PostgreSQL. It needs the integration tag.
package stores
