"""A git repository with a remote, both in a temporary folder."""

import os
import subprocess


def environment(home):
    """With none of the machine's own git settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "XDG_"))}
    return kept | {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1"}


class Repository:
    def __init__(self, folder):
        self.home, self.path, self.remote = folder, folder / "project", folder / "remote.git"
        self.path.mkdir(parents=True)
        self.git("init", "--bare", "--initial-branch=main", self.remote)
        self.git("init", "--initial-branch=main")
        with (self.path / ".git/config").open("a") as file:
            file.write("[user]\nname = Synthetic\nemail = synthetic@example.com\n")
        self.git("remote", "add", "origin", self.remote)
        self.commit("Begin")

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments], cwd=self.path, env=environment(self.home), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, subject):
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def pushed(self):
        """The remote's refs."""
        lines = self.git("-C", self.remote, "for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split() for line in lines.splitlines())
