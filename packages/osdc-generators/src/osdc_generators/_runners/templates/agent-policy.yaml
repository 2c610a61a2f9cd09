# What an agent may ask of the API server. The variables `agent` and `rule` come before these.
matchConstraints:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: arc-runners}
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: ["*"]
      resources: [pods, pods/exec, pods/ephemeralcontainers, secrets, configmaps]
    - {apiGroups: [batch], apiVersions: [v1], operations: ["*"], resources: [jobs]}
variables:
  # GitHub's hooks cut the agent's name short, so that the names that they make have 63 characters at most.
  - name: prefixes
    expression: >-
      [variables.agent + '-'] + [['-workflow', '54'], ['-step-', '49'], ['-secret-', '47']]
      .filter(cut, size(variables.agent) > int(cut[1]))
      .map(cut, variables.agent.substring(0, int(cut[1])) + cut[0])
  - name: resource
    expression: request.resource.resource + '/' + request.?subResource.orValue('')
  - name: createsPod
    expression: variables.resource == 'pods/' && request.operation == 'CREATE'
  - name: pod
    expression: dyn(object.spec)
  - name: containers
    expression: >-
      variables.createsPod ? variables.pod.containers + variables.pod.?initContainers.orValue([])
      : variables.resource == 'pods/ephemeralcontainers' ? variables.pod.?ephemeralContainers.orValue([]) : []
  - name: volumes
    expression: "size(variables.containers) > 0 ? variables.pod.?volumes.orValue([]) : []"
  - name: secrets
    expression: >-
      [variables.volumes.filter(v, has(v.secret)).map(v, v.secret.secretName)]
      + variables.volumes.map(v, v.?projected.?sources.orValue([]).filter(s, has(s.secret)).map(s, s.secret.name))
      + variables.containers.map(c, c.?envFrom.orValue([]).filter(e, has(e.secretRef)).map(e, e.secretRef.name))
      + variables.containers.map(c, c.?env.orValue([]).filter(e, e.?valueFrom.?secretKeyRef.hasValue())
      .map(e, e.valueFrom.secretKeyRef.name))
validations:
  - message: an agent makes only pods and Secrets
    expression: request.resource.resource in ['pods', 'secrets']
  - message: an agent may touch only the pods and Secrets of its own job
    expression: >-
      variables.prefixes.exists(prefix, request.name.startsWith(prefix))
      && (request.operation == 'CONNECT' || (request.operation == 'CREATE' ? object : oldObject)
      .metadata.?labels[?'runner-pod'].orValue('') == variables.agent)
  # Kubernetes would fill a Secret of another type with the token of any account.
  - message: a job's Secret holds only variables or a registry's login
    expression: >-
      variables.resource != 'secrets/' || request.operation == 'DELETE'
      || dyn(object).type in ['Opaque', 'kubernetes.io/dockerconfigjson']
  - message: a job's pod must have its runner's service account
    expression: "!variables.createsPod || variables.pod.serviceAccountName == variables.rule.account"
  - message: a job's pod must have the labels, annotations and init containers of its runner's template
    expression: >-
      !variables.createsPod
      || variables.rule.labels.all(key, object.metadata.?labels[?key].orValue('') == variables.rule.labels[key])
      && variables.rule.annotations.all(key,
      object.metadata.?annotations[?key].orValue('') == variables.rule.annotations[key])
      && variables.rule.initContainers.all(wanted, variables.pod.?initContainers.orValue([]).exists(c,
      [c.name, c.image] + c.?command.orValue([]) == wanted))
  - message: a job's pod must have the placement and the namespaces of its runner's template
    expression: >-
      !variables.createsPod
      || variables.rule.fixed.all(key, variables.pod[key] == variables.rule.fixed[key])
      && variables.rule.absent.all(key, !(key in variables.pod))
      && variables.pod.?tolerations.orValue([]).all(t, t.?key.orValue('') in variables.rule.tolerated
      || t.?operator.orValue('') != 'Exists' && t.?key.orValue('') + '=' + t.?value.orValue('') in variables.rule.tolerated)
  - message: a job may use only its own Secrets, and those of its runner's template
    expression: >-
      variables.secrets.all(names, names.all(name,
      name in variables.rule.secrets || variables.prefixes.exists(prefix, name.startsWith(prefix))))
      && (!variables.createsPod || variables.pod.?imagePullSecrets.orValue([]).all(login,
      !login.name.matches('-runner-|-secret-[0-9a-f]{8}$') || login.name in variables.rule.secrets
      || variables.prefixes.exists(prefix, login.name.startsWith(prefix))))
  - message: a job's pod may have only empty volumes, and those of its runner's template
    expression: >-
      !variables.createsPod || variables.volumes.all(v,
      v.all(kind, kind in ['name', 'emptyDir', 'configMap', 'downwardAPI', 'secret', 'projected']
      || variables.rule.volumes.exists(allowed, kind in allowed
      && allowed[kind].all(field, field in v[kind] && v[kind][field] == allowed[kind][field]))))
  - message: a job may not write to that folder of its node
    expression: >-
      variables.volumes.filter(v, has(v.hostPath) && !(v.hostPath.path in variables.rule.writable)).all(v,
      variables.containers.all(c, c.?volumeMounts.orValue([]).all(m, m.name != v.name || m.?readOnly.orValue(false))))
  - message: a job may have no more privileges than its runner's template gives it
    expression: >-
      (variables.containers + (variables.createsPod ? [variables.pod] : [])).map(c, c.?securityContext.orValue({}))
      .all(given, given.?capabilities.?add.orValue([]).all(name, name in variables.rule.capabilities)
      && given.all(key, key in [
      'runAsUser', 'runAsGroup', 'runAsNonRoot', 'fsGroup', 'supplementalGroups',
      'readOnlyRootFilesystem', 'allowPrivilegeEscalation', 'capabilities']
      || variables.rule.privileges.exists(allowed, key in allowed && allowed[key] == given[key])))
      && (!variables.createsPod || !variables.rule.hasSeccomp || has(variables.pod.securityContext.seccompProfile))
