// Package cause reduces the errors of files and networks to what an operator can act on.
package cause

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
)

var quoted = regexp.MustCompile(` ?"(\\.|[^"\\])*"`)

// Of strips what is secret, or differs from one attempt to the next: URLs,
// local ports and temporary names.
func Of(err error) error {
	if inner, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot look up %s", inner.Name)
	}
	if inner, ok := errors.AsType[*net.OpError](err); ok {
		return inner.Err
	}
	if inner, ok := errors.AsType[*os.PathError](err); ok {
		return inner.Err
	}
	if inner, ok := errors.AsType[*os.LinkError](err); ok {
		return inner.Err
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		// The error for a bad redirect quotes its target.
		return errors.New(quoted.ReplaceAllString(inner.Err.Error(), ""))
	}
	return err
}
