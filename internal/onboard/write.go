package onboard

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vicar/vicar/internal/statedir"
)

// WritePolicy creates the policy file. It never replaces one.
func (p *Plan) WritePolicy() error {
	file, err := os.OpenFile(p.policyFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(p.Policy)
	return errors.Join(err, file.Close())
}

// WriteConfig replaces the client's file, and gives the name of a copy of the old one. The
// copy may hold secrets, so it goes in the user's state folder, where no repository picks it up.
func (p *Plan) WriteConfig() (backup string, err error) {
	target, err := filepath.EvalSymlinks(p.client.File)
	if err != nil {
		return "", err
	}
	if now, err := os.ReadFile(target); err != nil || !bytes.Equal(now, p.client.Original) {
		return "", errors.Join(err, fmt.Errorf("%s changed while its servers were asked, so nothing was written; try again", p.client.File))
	}
	store, err := statedir.Store()
	if err != nil {
		return "", err
	}
	if backup, err = draft(filepath.Join(filepath.Dir(store), "replaced"), "*-"+filepath.Base(p.client.File), p.client.Original); err != nil {
		return "", err
	}
	info, err := os.Stat(target)
	if err != nil {
		return "", err
	}
	next, err := draft(filepath.Dir(target), ".vicar-*", p.Config)
	if err != nil {
		return "", err
	}
	defer os.Remove(next)
	return backup, errors.Join(os.Chmod(next, info.Mode().Perm()), os.Rename(next, target))
}

// draft writes a new file that only its owner can read.
func draft(dir, pattern string, content []byte) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Sync(), file.Close())
}
