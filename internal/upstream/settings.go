package upstream

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vicar/vicar/internal/policy"
)

const defaultTimeout = 10 * time.Minute

// Settings say how to reach one server. Resolve makes them.
type Settings struct {
	name string
	dir  string
	policy.Connection
	secrets []string
}

// Resolve fills in a connection's variables from this process's environment. name is the
// server's, for errors and logs, and dir is the folder in which a command runs.
func Resolve(name, dir string, written policy.Connection) (*Settings, error) {
	r := resolver{Settings: &Settings{name: name, dir: dir}}
	r.Connection = written.Map(r.expand)
	r.Timeout = cmp.Or(r.Timeout, defaultTimeout)
	if r.missing != "" {
		return nil, fmt.Errorf("the server %s needs the variable %s, which is not set in vicar's environment", name, r.missing)
	}
	return r.Settings, nil
}

type resolver struct {
	*Settings
	missing string
}

// expand fills in the variables of one setting, and notes what is secret in it.
func (r *resolver) expand(setting, written string) string {
	value := policy.Variable().ReplaceAllStringFunc(written, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		name := strings.Trim(reference, "${}")
		value, set := os.LookupEnv(name)
		if !set {
			r.missing = cmp.Or(r.missing, name)
		}
		if isCredential(name, value) {
			r.secrets = append(r.secrets, credentialsIn(value)...)
		}
		return value
	})
	if policy.NamesCredential(setting) {
		r.secrets = append(r.secrets, credentialsIn(value)...)
	}
	r.secrets = append(r.secrets, policy.CredentialsInURL(value)...)
	return value
}

// Variables lists the environment variables that a policy's servers read, other than those that every program needs.
func Variables(p *policy.Policy) []string {
	names := map[string]bool{}
	for _, server := range p.Servers {
		for account := range server.Accounts() {
			account.Map(func(_, written string) string {
				for _, reference := range policy.Variable().FindAllString(written, -1) {
					if name := strings.Trim(reference, "${}"); name != "" && !slices.Contains(inherited, name) {
						names[name] = true
					}
				}
				return written
			})
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// inherited are the variables that a started server gets from vicar: what a program needs to
// run at all, and nothing that says who the user is to another service.
var inherited = []string{
	"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
	"NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE",
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE",
	"PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
}

func (s *Settings) environment() []string {
	environment := []string{}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			environment = append(environment, name+"="+value)
		}
	}
	for name, value := range s.Env {
		environment = append(environment, name+"="+value)
	}
	return environment
}
