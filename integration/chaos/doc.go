// Package chaos holds the tests that run a whole fleet under faults. They need
// the build tag chaos, and docs/reliability.md describes them.
package chaos
