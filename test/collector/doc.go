// Package collector runs the manual's files for the OpenTelemetry Collector on a real one.
// That takes minutes to build, so these tests run only where KEYHEAT_OTELCOL names its binary. builder.yaml describes a small one.
package collector
