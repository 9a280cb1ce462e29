//go:build !linux && !darwin

package install

import "errors"

// exchange fails, since the system cannot swap two paths in one step.
func exchange(_, _ string) error { return errors.ErrUnsupported }
