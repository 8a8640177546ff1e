"""Programs that read no file of the project but those that their arguments name."""

from doctorial.commands.programs import words

# Their arguments are text, names of variables, or things to make.
NAME_NOTHING = words(
    """: alias break command continue date declare dirname basename disown echo exit export false getopts hash hostname
    id jobs kill let local logger mkdir mktemp printenv printf pwd read readonly return seq set shift shopt sleep touch
    true type typeset ulimit umask uname unalias unset wait which whoami"""
)
READ_THEIR_ARGUMENTS = words(
    """awk base64 bc bunzip2 bzip2 cat chgrp chmod chown clear cmp column comm cp cut dd deactivate df diff du egrep
    envsubst expr fgrep file find flock fold free gawk getent grep gunzip gzip head install jq less ln lsblk lscpu lsof
    mapfile md5sum more mount mv nc netstat nl nproc od openssl paste patch pgrep ping pkill ps readarray readlink
    realpath rev rg rm rmdir sed setsid sha1sum sha256sum sha512sum shasum shuf sort split ss stat sync sysctl tac tail
    tar tee tput tr tree truncate umount uniq unzip uptime uuidgen wc xxd xz yes yq zcat zip zstd
    curl wget rsync scp ssh ssh-add ssh-agent ssh-keygen git
    ethtool fusermount ip nano newgrp systemctl usermod vi vim
    apt apt-get apt-key lsb_release gpg brew dnf dpkg yum nvidia-smi tpu-info tensorboard xprof virtualenv"""
)
# The same, but most of their bare words are subcommands and the names of things in a cloud.
CLOUD_TOOLS = words("aws az bq gcsfuse gh gsutil hf huggingface-cli podman wandb")
TAKE_FOLDERS = words("cp rsync scp sync upload builds -f --filename -k --working-dir --source -v --volume gcsfuse")
LOOK_AT_NAMES = words("ls test [")
# They start the script or module that they are given.
LAUNCHERS = words("torchrun deepspeed accelerate mpirun mpiexec srun sbatch")
LAUNCHER_MODULES = words("torch.distributed.run torch.distributed.launch cProfile pdb")
INSTALLERS = words("pip pip3 uv poetry pdm pipenv pipx conda mamba micromamba")
QUIET_MODULES = words("venv virtualenv ensurepip json.tool base64 platform site sysconfig tarfile zipfile this")
