// Package integration tests the dsfarm binary against a real Consul.
package integration
