# The Debian package. ../deb.go sets the variables.
name: skillnode
version: ${VERSION}
arch: ${ARCH}
section: net
priority: optional
maintainer: The skillnode authors <authors@skillnode.invalid>
license: MIT
description: |-
  peer-to-peer discovery of agent skills
  skillnode lets agents find each other's skills with no central registry.
  The service is installed stopped; /etc/skillnode/skillnode.env configures it.
depends: [adduser]
recommends: [ca-certificates]

scripts:
  postinstall: postinst
  preremove: prerm
  postremove: postrm

contents:
  - {src: "${BINARY}", dst: /usr/bin/skillnode, expand: true, file_info: {mode: 0755}}
  - {src: skillnode.service, dst: /usr/lib/systemd/system/skillnode.service, file_info: {mode: 0644}}

  # Private skills and keys go here, so only root and the service may enter; see postinst.
  - {dst: /etc/skillnode, type: dir, file_info: {mode: 0750}}
  - {dst: /etc/skillnode/skills, type: dir, file_info: {mode: 0755}}
  - {src: skillnode.env, dst: /etc/skillnode/skillnode.env, type: config, file_info: {mode: 0644}}

  # The service's user has its home in /usr/share/skillnode. This makes the service's state that
  # user's default data folder, so "sudo -u skillnode skillnode status" needs no flag.
  - {src: /var/lib/skillnode, dst: /usr/share/skillnode/.local/state/skillnode, type: symlink}

  - {src: "${COMPLETIONS}/bash", dst: /usr/share/bash-completion/completions/skillnode, expand: true, file_info: {mode: 0644}}
  - {src: "${COMPLETIONS}/fish", dst: /usr/share/fish/vendor_completions.d/skillnode.fish, expand: true, file_info: {mode: 0644}}
  - {src: "${COMPLETIONS}/zsh", dst: /usr/share/zsh/vendor-completions/_skillnode, expand: true, file_info: {mode: 0644}}

  - {src: "${LICENCES}", dst: /usr/share/doc/skillnode/copyright, expand: true, file_info: {mode: 0644}}
  - {src: ../../docs/install.md, dst: /usr/share/doc/skillnode/install.md, file_info: {mode: 0644}}

# The sources are paths, and a checkout's path may have brackets in it.
disable_globbing: true
