package forgetest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"code.gitea.io/sdk/gitea"
)

const (
	giteaVersion   = "1.25.5"
	password       = "a-password-for-tests-1"
	installTimeout = 5 * time.Minute
	patience       = 2 * time.Minute
)

// giteaSettings has short pages, so that every list of a few items is paged.
const giteaSettings = `RUN_USER = %[1]s
WORK_PATH = %[2]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[3]d
ROOT_URL = http://127.0.0.1:%[3]d/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 3
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[i18n]
LANGS = en-US
NAMES = English
[log]
LEVEL = Warn
`

// giteaScript ends the server and removes its files when its input closes, however the test binary ends.
const giteaScript = `./gitea web >log 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$HOME"`

type giteaServer struct {
	program, url, dir string
	account           *syscall.Credential
	// tokens is by user. weakToken is Bot's.
	tokens    map[string]string
	weakToken string
	lifeline  io.Closer
}

var shared struct {
	once   sync.Once
	server *giteaServer
	err    error
}

func sharedGitea(program string) (*giteaServer, error) {
	shared.once.Do(func() { shared.server, shared.err = startGitea(program) })
	return shared.server, shared.err
}

func startGitea(program string) (*giteaServer, error) {
	s := &giteaServer{program: program, tokens: map[string]string{}}
	for _, step := range []func() error{s.install, s.configure, s.start, s.addUsers} {
		if err := step(); err != nil {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // it may not have started
			os.RemoveAll(s.dir)
			return nil, fmt.Errorf("start Gitea: %w\n%s", err, log)
		}
	}
	return s, nil
}

// install puts the program in the server's folder, since another user cannot enter root's cache.
func (s *giteaServer) install() (err error) {
	s.dir, err = os.MkdirTemp("", "loopx-gitea-")
	if err != nil {
		return err
	}
	if os.Link(s.program, filepath.Join(s.dir, "gitea")) == nil {
		return nil
	}
	_, err = output(exec.Command("cp", s.program, s.dir))
	return err
}

// runAs returns the name of the server's user. Gitea refuses to run as root.
func (s *giteaServer) runAs() (string, error) {
	account, err := user.Current()
	if err != nil {
		return "", err
	}
	if account.Uid != "0" {
		return account.Username, nil
	}
	account, err = user.Lookup("nobody")
	if err != nil {
		return "", err
	}
	uid, badUser := strconv.Atoi(account.Uid)
	gid, badGroup := strconv.Atoi(account.Gid)
	if err := errors.Join(badUser, badGroup); err != nil {
		return "", err
	}
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return account.Username, os.Chown(s.dir, uid, gid)
}

func (s *giteaServer) configure() error {
	name, err := s.runAs()
	if err != nil {
		return err
	}
	// The port is held until the server is about to take it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	s.url = "http://" + listener.Addr().String()
	setup := s.command(`mkdir -p custom/conf && cat >custom/conf/app.ini && ./gitea migrate && ` +
		`./gitea admin user create --admin --must-change-password=false ` +
		`--email acme@example.com --username ` + Owner + ` --password ` + password)
	setup.Stdin = strings.NewReader(fmt.Sprintf(giteaSettings, name, s.dir, listener.Addr().(*net.TCPAddr).Port))
	_, err = output(setup)
	return err
}

func (s *giteaServer) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "GITEA_WORK_DIR=" + s.dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account, Setsid: true}
	return cmd
}

func (s *giteaServer) start() (err error) {
	cmd := s.command(giteaScript)
	s.lifeline, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	return eventually(func() error {
		_, _, err := s.client().ServerVersion()
		return err
	})
}

func (s *giteaServer) client(options ...gitea.ClientOption) *gitea.Client {
	client, _ := gitea.NewClient(s.url, append(options, gitea.SetGiteaVersion(""))...) // it asks nothing
	return client
}

func (s *giteaServer) addUsers() (err error) {
	for _, name := range []string{Bot, Writer, Stranger} {
		_, _, err := s.client(gitea.SetBasicAuth(Owner, password)).AdminCreateUser(gitea.CreateUserOption{
			Username: name, Email: name + "@example.com", Password: password, MustChangePassword: new(false),
		})
		if err != nil {
			return err
		}
	}
	for _, name := range []string{Owner, Writer, Stranger} {
		s.tokens[name], err = s.token(name, "all")
		if err != nil {
			return err
		}
	}
	// These are the rights that docs/forges.md asks for.
	s.tokens[Bot], err = s.token(Bot, "write:repository", "write:issue", "read:user")
	if err != nil {
		return err
	}
	s.weakToken, err = s.token(Bot, "read:repository", "read:issue")
	return err
}

func (s *giteaServer) token(name string, scopes ...gitea.AccessTokenScope) (string, error) {
	options := gitea.CreateAccessTokenOption{Name: string(scopes[0]), Scopes: scopes}
	token, _, err := s.client(gitea.SetBasicAuth(name, password)).CreateAccessToken(options)
	if err != nil {
		return "", err
	}
	return token.Token, nil
}

// eventually is for what Gitea does in the background, of which it gives no signal.
func eventually(try func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := try()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}
