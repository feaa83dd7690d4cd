package sshd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"

	"github.com/sow/sow/internal/base/quote"
)

const (
	hostKeyAlias = "sow-loopback"
	// The name is not "nobody", which nss-systemd reports as locked whatever /etc/passwd says.
	guestName = "sow-guest"
	guestID   = 65534
)

// prepare writes the server's files and sets the command that runs it.
func (s *Server) prepare(ctx context.Context, program, shell string) error {
	if err := errors.Join(os.MkdirAll(s.Home, 0o755), os.Chmod(s.dir, 0o755)); err != nil {
		return err
	}
	if err := s.makeKeys(ctx); err != nil {
		return err
	}
	config := fmt.Sprintf(`HostKey "%s"
AuthorizedKeysFile "%s"
AuthenticationMethods publickey
StrictModes no
UsePAM no
PermitUserRC no
PermitOpen 127.0.0.1:*
`, s.file("host_key"), s.file("client_key.pub"))

	if CanUseGuest(ctx) {
		if err := s.useGuest(shell); err != nil {
			return err
		}
	} else {
		if err := s.useOwnAccount(); err != nil {
			return err
		}
		config += fmt.Sprintf("SetEnv \"HOME=%s\"\nForceCommand cd %s && exec %s -c \"$SSH_ORIGINAL_COMMAND\"\n",
			s.Home, quote.Shell(s.Home), quote.Shell(shell))
	}
	if err := errors.Join(
		os.WriteFile(s.file("sshd_config"), []byte(config), 0o600),
		os.WriteFile(s.file("sshd.log"), nil, 0o600),
	); err != nil {
		return err
	}
	for _, name := range []string{"home", "host_key", "client_key.pub", "sshd_config", "sshd.log"} {
		if err := os.Chown(s.file(name), s.UID, s.GID); err != nil {
			return err
		}
	}
	s.command = append(s.command, program, "-f", s.file("sshd_config"))
	if err := run(ctx, slices.Concat(s.command, []string{"-t"})...); err != nil {
		return fmt.Errorf("check that %s can enter that directory and its parents: %w", s.User, err)
	}
	s.command = append(s.command, "-i", "-E", s.file("sshd.log"))
	return nil
}

// prepareDropbear is prepare for Dropbear, which takes keys only from the account's real home.
func (s *Server) prepareDropbear(ctx context.Context, program, shell string) error {
	if err := errors.Join(os.MkdirAll(s.Home+"/.ssh", 0o700), os.Chmod(s.dir, 0o755), s.useGuest(shell)); err != nil {
		return err
	}
	if err := s.makeKeys(ctx); err != nil {
		return err
	}
	hostKey := s.file("dropbear_key")
	s.command = append(s.command, program, "-i", "-s", "-j", "-k", "-r", hostKey)
	return errors.Join(
		os.Rename(s.file("client_key.pub"), s.Home+"/.ssh/authorized_keys"),
		run(ctx, "dropbearconvert", "openssh", "dropbear", s.file("host_key"), hostKey),
		run(ctx, "chown", "-R", fmt.Sprint(s.UID, ":", s.GID), s.Home, hostKey),
	)
}

func (s *Server) makeKeys(ctx context.Context) error {
	for _, name := range []string{"host_key", "client_key"} {
		if err := run(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", s.file(name)); err != nil {
			return err
		}
	}
	public, err := os.ReadFile(s.file("host_key.pub"))
	if err != nil {
		return err
	}
	return os.WriteFile(s.file("known_hosts"), append([]byte(hostKeyAlias+" "), public...), 0o600)
}

// CanUseGuest reports whether a server can have an account of its own.
func CanUseGuest(ctx context.Context) bool {
	return os.Geteuid() == 0 && run(ctx, "unshare", "--mount", "setpriv", "--version") == nil
}

// useGuest runs sshd unprivileged, in a mount namespace whose /etc/passwd
// holds the guest account.
func (s *Server) useGuest(shell string) error {
	s.User, s.UID, s.GID = guestName, guestID, guestID
	s.command = []string{"unshare", "--mount", "sh", "-c",
		fmt.Sprintf(`mount -n --bind "$0" /etc/passwd && exec setpriv --reuid %d --regid %d --clear-groups "$@"`, s.UID, s.GID),
		s.file("passwd")}
	passwd := fmt.Appendf(nil, "root:*:0:0::/root:/bin/sh\n%s:*:%d:%d::%s:%s\n", s.User, s.UID, s.GID, s.Home, shell)
	return errors.Join(os.WriteFile(s.file("passwd"), passwd, 0o644), os.Chmod(s.file("passwd"), 0o644))
}

func (s *Server) useOwnAccount() error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	s.User, s.UID, s.GID = me.Username, os.Geteuid(), os.Getegid()
	if s.UID == 0 {
		// Under root, sshd insists on the empty directory that its service makes.
		return os.MkdirAll("/run/sshd", 0o755)
	}
	return nil
}

func run(ctx context.Context, argv ...string) error {
	if out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", argv[0], err, out)
	}
	return nil
}
