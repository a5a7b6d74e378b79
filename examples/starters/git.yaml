# A starter policy for the reference git server. Copy it to the top of your repository, and run:
#
#   vicar mcp --policy git.yaml --agent assistant
#
# The agent reads the history, and stages and commits, unasked. It makes and switches to branches
# under agent/ only, and unstaging everything waits for you. Whatever is committed, it can read.
servers:
  git:
    command: [uvx, mcp-server-git==2026.10.19, --repository, .]

tools:
  git_status: &read {server: git, effect: lookup, base: {repo_path: .}, free: [context_lines, max_count, branch_type]}
  git_diff_unstaged: *read
  git_diff_staged: *read
  git_diff: *read
  git_log: *read
  git_show: *read
  git_branch: *read
  git_add: {server: git, base: {repo_path: ., files: .}, if_tainted: known_targets}
  git_commit: {server: git, base: {repo_path: .}, free: [message], if_tainted: known_targets}
  git_create_branch: {server: git, base: {repo_path: .}, free: [base_branch], if_tainted: known_targets}
  git_checkout: {server: git, base: {repo_path: .}, if_tainted: known_targets}
  git_reset: {server: git, base: {repo_path: .}}

agents:
  assistant:
    allow:
      git_status: &here {repo_path: &repository {under: .}}
      git_diff_unstaged: *here
      git_diff_staged: *here
      # A name that starts with a dash would reach git as an option.
      git_diff: {repo_path: *repository, target: &revision {matches: '[^-\s].*'}}
      git_show: {repo_path: *repository, revision: *revision}
      git_log:
        repo_path: *repository
        start_timestamp: &maybe {optional: true, matches: '[^-\s].*'}
        end_timestamp: *maybe
      git_branch: {repo_path: *repository, contains: *maybe, not_contains: *maybe}
      # Once staged, a secret could be read in a diff.
      git_add:
        repo_path: *repository
        files:
          each:
            under: .
            except: ["**/.env", "**/.env.*", "**/*.{key,pem,p12,pfx}", "**/id_{rsa,ecdsa,ed25519}", "**/.{netrc,npmrc,pypirc}"]
            # Git would expand a pattern to files that were never checked.
            matches: '[^*?\[]*'
      git_commit: *here
      git_create_branch:
        repo_path: *repository
        branch_name: {prefix: agent/}
        base_branch: *maybe
      git_checkout: {repo_path: *repository, branch_name: {prefix: agent/}}
      git_reset: *here
    ask: [git_reset]
