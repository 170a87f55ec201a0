# Under real bubblewrap a program sees its checkout and the toolchains, nothing else, and dies with its caller.
source .ci/tools.sh
need_sandbox
need_debian setsid:util-linux python3:python3
ignored_tests isolated::
