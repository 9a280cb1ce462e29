package store

import "golang.org/x/sys/windows"

// syncDir does nothing: Windows cannot sync a folder.
func syncDir(string) error { return nil }

// keepOwner does nothing: a new file takes its folder's permissions.
func keepOwner(_, _ string) {}

func diskFullErrors() []error {
	return []error{windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED}
}
