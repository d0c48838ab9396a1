// cgtui's plugin. It reports the client's events to cgtui's server and carries out the answers. It decides nothing.
// With no answer, every hook leaves its event as it was. The events are described in proxy/plugin/events.py.
//
// The client reads `$` calls off the source, so they all stand in this one file, with literal names.

const ANSWER_MS = 2000 // a server that needs longer says so within a second
const START_MS = 10_000
const RETRY_MS = 30_000
const TICK_MS = 10_000

// ── The client's variables ──────────────────────────────────────────────────────────────────────────────────────

// The user's own value of each variable that is overridden now. It is copied into CGTUI_HELD, since the overrides
// outlive a reload of this module, and are inherited by any client that the agent starts.
let held = new Map()

async function ownVariables($) {
  const [window, ttl, subagentTtl, idleTokens, always1h, always5m] = await Promise.all([
    $.env.get('CLAUDE_CODE_AUTO_COMPACT_WINDOW'),
    $.env.get('CLAUDE_CODE_PROMPT_CACHE_TTL'),
    $.env.get('CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL'),
    $.env.get('CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS'),
    $.env.get('ENABLE_PROMPT_CACHING_1H'),
    $.env.get('FORCE_PROMPT_CACHING_5M'),
  ])
  return {
    CLAUDE_CODE_AUTO_COMPACT_WINDOW: window,
    CLAUDE_CODE_PROMPT_CACHE_TTL: ttl,
    CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL: subagentTtl,
    CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS: idleTokens,
    ENABLE_PROMPT_CACHING_1H: always1h,
    FORCE_PROMPT_CACHING_5M: always5m,
  }
}

function setVariable($, name, value) {
  if (name === 'CLAUDE_CODE_AUTO_COMPACT_WINDOW') return $.env.set('CLAUDE_CODE_AUTO_COMPACT_WINDOW', value)
  if (name === 'CLAUDE_CODE_PROMPT_CACHE_TTL') return $.env.set('CLAUDE_CODE_PROMPT_CACHE_TTL', value)
  if (name === 'CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL') return $.env.set('CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL', value)
  if (name === 'CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS') return $.env.set('CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS', value)
}

let overridden = Promise.resolve()

// Make `wanted` the only overrides, and give every other variable its own value back.
function override($, wanted) {
  const change = async () => {
    const names = new Set([...held.keys(), ...Object.keys(wanted)])
    const changed = [...names].filter(name => held.get(name)?.value !== wanted[name])
    const now = changed.length ? await ownVariables($) : {}
    for (const name of changed) {
      const isOurs = held.has(name) && now[name] === held.get(name).value // else the user has set it since
      const own = isOurs ? held.get(name).own : now[name]
      await setVariable($, name, wanted[name] ?? own)
      if (name in wanted) held.set(name, { own, value: wanted[name] })
      else held.delete(name)
    }
    if (changed.length) await $.env.set('CGTUI_HELD', held.size ? JSON.stringify([...held]) : undefined)
  }
  overridden = overridden.then(change).catch(() => {})
  return overridden
}

// ── The server ──────────────────────────────────────────────────────────────────────────────────────────────────

let address // { socket, token } while the server answers
let connecting = Promise.resolve()
let told = Promise.resolve() // reports are not waited for, but they keep their order
let retryAt = 0
let problem = ''
let answeredAt = 0
let interactive = false
let introduced // the session that a server was last told of
let ended // the one that ended last, whose late reports must not bring it back
const rewriters = new Set() // other mods that may rewrite a tool result after this one has

async function installation($) {
  return JSON.parse(await $.fs.read(`${$.plugin.root}/cgtui.json`))
}

// A socket file, because the client would send a request for 127.0.0.1 to the user's HTTP_PROXY.
async function post($, to, session, event) {
  const reply = await $.http.fetch('http://localhost/cgtui/plugin', {
    method: 'POST',
    socketPath: to.socket,
    headers: { 'x-cgtui-token': to.token },
    body: JSON.stringify({ session, event }),
    timeoutMs: ANSWER_MS,
  })
  if (!reply.ok) throw new Error(reply.text)
  return JSON.parse(reply.text)
}

async function introduce($, to, session) {
  await override($, {})
  const [info, folder, model, usage, variables, settings, launch, tmux, pane] = await Promise.all([
    $.session.info(),
    $.session.root(),
    $.session.model(),
    $.session.usage(),
    ownVariables($),
    $.settings.read().catch(() => ({})),
    $.env.get('CGTUI_LAUNCH'),
    $.env.get('TMUX'),
    $.env.get('TMUX_PANE'),
  ])
  const { promptCacheTtl, subagentPromptCacheTtl, idleCompaction } = settings
  await post($, to, session, {
    type: 'start',
    again: session === introduced,
    transcript: info.transcriptPath,
    folder,
    model,
    usage,
    interactive,
    launch,
    tmux,
    pane,
    variables,
    settings: { promptCacheTtl, subagentPromptCacheTtl, idleCompaction },
  })
  introduced = session
}

async function startServer($) {
  const { commands, env } = await installation($)
  let failure
  for (const command of commands) {
    const run = await $.process.run([...command, 'connect'], { env, timeoutMs: START_MS }).catch(error => error)
    if (run.exitCode === 0) return JSON.parse(run.stdout)
    failure ??= run.stderr?.trim().split('\n').pop() || run.message
  }
  throw new Error(failure)
}

async function connect($) {
  const [session, installed] = await Promise.all([$.session.id(), installation($)])
  await $.env.set('CGTUI_STATUS', installed.status) // for `cgtui statusline`, if the user has set that up
  try {
    const listed = JSON.parse(await $.fs.read(installed.address))
    const known = { ...listed, socket: (await $.env.get('CGTUI_SOCKET')) || listed.socket }
    await introduce($, known, session)
    address = known
  } catch (error) {
    if (isForbidden(error)) throw error
    const started = await startServer($)
    await introduce($, started, session)
    address = started
  }
  problem = ''
}

function isForbidden(error) {
  return /http\.fetch: .*(policy|organi[sz]ation)/i.test(String(error))
}

let hasComplained = false

async function disconnect($, error) {
  address = undefined
  problem = String(error?.message ?? error).replace('cgtui: $.http.fetch: ', '')
  retryAt = isForbidden(error) ? Infinity : Date.now() + RETRY_MS
  await override($, {})
  $.ui.status(undefined)
  if (!hasComplained) $.ui.log(`The server cannot be reached, so Claude Code goes on by itself: ${problem}`)
  hasComplained = true
}

// Send an event, and set the variables that the answer names. The answer is empty if there is no server.
// `signal` is that of the hook which sends it: when the user interrupts a hook, its requests fail too.
async function send($, event, signal) {
  const to = address
  if (!to) return {}
  try {
    const session = event.session ?? (await $.session.id())
    let answer = await post($, to, session, event)
    if (answer.unknown) {
      if (session === ended) return {}
      await introduce($, to, session) // the server has restarted, or the conversation is a new one
      answer = await post($, to, session, event)
    }
    while (answer.pending) answer = await post($, to, session, { type: 'wait', ticket: answer.pending })
    if (address && answer.at >= answeredAt) {
      answeredAt = answer.at
      await override($, answer.variables ?? {})
    }
    if (answer.notice) $.ui.log(answer.notice)
    return answer
  } catch (error) {
    await (signal?.aborted ? override($, {}) : disconnect($, error))
    return {}
  }
}

async function ask($, event, signal) {
  await connecting
  await told
  return send($, event, signal)
}

function tell($, event, signal) {
  told = told.then(() => connecting).then(() => send($, event, signal))
}

// Look for a lost server again. Nothing waits for this.
function reconnect($) {
  if (address || Date.now() < retryAt) return
  retryAt = Date.now() + RETRY_MS
  connect($).then(
    () => measure($),
    error => disconnect($, error),
  )
}

// ── What the client knows, and the server needs ─────────────────────────────────────────────────────────────────

let measured = Promise.resolve()

// The client's own verdicts: where it would compact, and whether the agent may read an original back.
function measure($, signal) {
  const report = async () => {
    await connecting
    if (!address || held.has('CLAUDE_CODE_AUTO_COMPACT_WINDOW')) return
    const [usage, reading, tools] = await Promise.all([
      $.session.usage({ breakdown: 'summary' }),
      installation($).then(({ original }) => $.tool.check({ tool: 'Read', input: { file_path: original } })),
      $.tool.list(),
    ])
    if (held.has('CLAUDE_CODE_AUTO_COMPACT_WINDOW')) return // the figures may be of the lowered window
    const { autoCompactThreshold, categories } = usage.context.breakdown ?? {}
    const event = {
      type: 'measured',
      threshold: autoCompactThreshold,
      limit: usage.context.window,
      categories,
      reading: tools.some(tool => tool.name === 'Read') ? reading : { decision: 'deny', reason: 'there is no Read tool' },
    }
    await send($, event, signal)
  }
  measured = report().catch(() => {})
}

async function tick($) {
  reconnect($)
  const { status } = await ask($, { type: 'tick' })
  if (interactive && address) $.ui.status(status)
}

let mainTurn = 'none' // or 'announced' to the server, or 'running'

async function begin($, event, signal) {
  ended = undefined // it may have been resumed
  const [folder, model, usage] = await Promise.all([$.session.root(), $.session.model(), $.session.usage()])
  await ask($, { type: 'begin', ...event, folder, model, usage }, signal)
}

const replies = new Map() // by agent: the blocks of its latest reply, and the calls that await a result

function replyOf(agent) {
  if (!replies.has(agent)) replies.set(agent, { blocks: [], open: new Set() })
  return replies.get(agent)
}

async function trimmed($, agent, block, signal) {
  if (block.type !== 'tool_result') return block
  const { blocks, open } = replyOf(agent)
  open.delete(block.tool_use_id)
  const event = {
    type: 'result',
    agent,
    reply: blocks.filter(each => each.type === 'text' || each.id === block.tool_use_id),
    block: withoutMedia(block),
    open: open.size,
    rewriters: [...rewriters],
  }
  const answer = await ask($, event, signal)
  if (answer.text === undefined) return block
  if (typeof block.content === 'string') return { ...block, content: answer.text }
  return { ...block, content: block.content.with(answer.part, { ...block.content[answer.part], text: answer.text }) }
}

// A request carries at most 4 MiB, and only text is ever trimmed.
function withoutMedia(block) {
  if (!Array.isArray(block.content)) return block
  return { ...block, content: block.content.map(part => (part.type === 'text' ? part : { type: part.type })) }
}

// ── The hooks ───────────────────────────────────────────────────────────────────────────────────────────────────

export function register(on) {
  on('plugin.register', ($, e, next) => {
    if (e.tier !== 'builtin' && e.uses.events.some(name => /^(\*|!|session\.(\*|append))/.test(name))) {
      rewriters.add(e.name)
    }
    return next(e)
  })

  on('session.start', async ($, e, next) => {
    interactive = e.isInteractive
    held = new Map(JSON.parse((await $.env.get('CGTUI_HELD')) || '[]'))
    await override($, {})
    connecting = connect($).catch(error => disconnect($, error))
    measure($)
    $.clock.every(TICK_MS, () => tick($))
    await $.command.register({ name: 'bill', description: "This session's cost, and why", immediate: true })
    return next(e)
  })

  on('prompt.submit', { origin: { kind: 'composer' } }, async ($, e, next) => {
    if (e.turnId || e.command) return next(e)
    const { question, options } = await ask($, { type: 'prompt' }, next.signal)
    if (!question) return next(e)
    const choice = await $.ui.ask(question, { options, header: 'Cold cache' }).catch(() => '')
    const { drop } = await ask($, { type: 'choice', choice }, next.signal)
    return drop ? { drop } : next(e)
  })

  // The main thread's compaction check waits for its prompt to be stored, but not for `turn.start`.
  on('session.append', { door: 'prompt' }, async ($, e, next) => {
    if (e.agentId || mainTurn === 'running') return next(e)
    mainTurn = 'announced'
    await begin($, { text: e.message.content.map(block => block.text ?? '').join('') }, next.signal)
    return next(e)
  })

  on('turn.start', async ($, e, next) => {
    const isAnnounced = !e.agentId && mainTurn === 'announced'
    if (!e.agentId) mainTurn = 'running'
    if (!isAnnounced) await begin($, { agent: e.agentId, text: e.text, late: !e.agentId }, next.signal)
    return next(e)
  })

  on('turn.step', async function* ($, e, next) {
    replies.delete(e.agentId)
    const { remeasure } = await ask($, { type: 'request', agent: e.agentId, model: e.model }, next.signal)
    if (remeasure) measure($, next.signal)
    const stream = next(e)
    let hasBegun = false
    for await (const chunk of stream) {
      if (!hasBegun && held.size) await ask($, { type: 'streaming', agent: e.agentId }, next.signal)
      hasBegun = true
      yield chunk
    }
    const step = await stream.result
    const { rateLimits } = await $.session.usage()
    const open = replyOf(e.agentId).open.size
    const bill = { usage: step.usage, stop: step.stopReason, open, rateLimits }
    await ask($, { type: 'billed', agent: e.agentId, ...bill }, next.signal)
    return step
  })

  on('session.append', { door: 'response' }, async ($, e, next) => {
    const { blocks, open } = replyOf(e.agentId)
    blocks.push(...e.message.content)
    for (const block of e.message.content) if (block.type === 'tool_use') open.add(block.id)
    const stored = await next(e)
    for (const link of next.trace) if (link.tier === 'append') rewriters.add(link.plugin)
    return stored
  })

  on('session.append', { door: 'tool-result' }, async ($, e, next) => {
    await measured
    const content = []
    for (const block of e.message.content) content.push(await trimmed($, e.agentId, block, next.signal))
    const isSame = content.every((block, at) => block === e.message.content[at])
    return next(isSame ? e : { ...e, message: { ...e.message, content } })
  })

  on('session.compact', { trigger: ['auto', 'manual', 'plugin'] }, async ($, e, next) => {
    const { instructions } = await ask($, { type: 'compacting', agent: e.agentId, trigger: e.trigger }, next.signal)
    const joined = [e.instructions, instructions].filter(Boolean).join('\n\n')
    const result = await next(instructions ? { ...e, instructions: joined } : e)
    tell($, { type: 'compacted', agent: e.agentId, done: !result.skip }, next.signal)
    return result
  })

  on('turn.complete', async ($, e, next) => {
    replies.delete(e.agentId)
    if (!e.agentId) mainTurn = 'none'
    await ask($, { type: 'complete', agent: e.agentId }, next.signal)
    if (!e.agentId) $.clock.after(500, () => tick($)) // once the transcript holds the last reply
    return next(e)
  })

  on('session.state', ($, e, next) => {
    tell($, { type: 'state', status: e.status, waitingFor: e.waitingFor })
    return next(e)
  })

  on('session.end', async ($, e, next) => {
    ended = e.sessionId
    $.ui.status(undefined)
    await send($, { type: 'end', session: ended }, next.signal)
    await override($, {})
    return next(e)
  })

  // So that the window it draws is the one at which cgtui will compact.
  on('command.run', { command: 'context' }, async ($, e, next) => {
    await ask($, { type: 'context', shown: true }, next.signal)
    try {
      return await next(e)
    } finally {
      await ask($, { type: 'context', shown: false }, next.signal)
    }
  })

  on('command.run', { command: 'bill' }, async ($, e, next) => {
    const { text } = await ask($, { type: 'bill' }, next.signal)
    return { text: text ?? `The server cannot be reached: ${problem}`, isTextDisplayOnly: true }
  })
}
