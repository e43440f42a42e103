// Runs Clang's front end in this process, and returns an LLVM module. Every file comes from a
// callback to the Rust code in `shim.rs`, by way of a virtual file system. Before code is
// generated, a few AST consumers edit each declaration, to avoid faults and unwanted habits of
// Clang's.

#include <clang/AST/Attr.h>
#include <clang/AST/Decl.h>
#include <clang/AST/Expr.h>
#include <clang/Basic/CharInfo.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/Sema.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

using namespace llvm;

// The callbacks and limits that the Rust code gives for one run. Callbacks are passed `self`.
struct Host {
  void *self;
  // Returns null if there is no such file. A NUL follows the bytes, which outlive the run.
  const char *(*read)(void *self, const char *path, size_t path_size, size_t *size, uint64_t *id);
  void (*log)(void *self, const char *text, size_t size);
  // Ends the process, and says which of the two limits below was passed.
  void (*give_up)(const char *why, size_t size);
  uint64_t most_tokens;
  uint64_t most_scopes;
  // Whether `generic` and `pipe`, which OpenCL C 2.0 made keywords, are ordinary names.
  bool older_keywords;
};

namespace {

struct HostFile : vfs::File {
  vfs::Status facts;
  StringRef bytes;

  ErrorOr<vfs::Status> status() override { return facts; }
  std::error_code close() override { return {}; }
  ErrorOr<std::unique_ptr<MemoryBuffer>> getBuffer(const Twine &name, int64_t, bool,
                                                   bool) override {
    return MemoryBuffer::getMemBuffer(bytes, name.str());
  }
};

// Whatever is not a file is a directory. Clang asks about a file only if its directory exists,
// and the Rust code must record every file that was looked for, as a dependency of the build.
struct HostFiles : vfs::FileSystem {
  Host host;

  explicit HostFiles(Host host) : host(host) {}

  ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &name) override {
    std::string path = name.str();
    size_t size = 0;
    uint64_t id = 0;
    const char *start = host.read(host.self, path.data(), path.size(), &size, &id);
    auto file = std::make_unique<HostFile>();
    auto type = start ? sys::fs::file_type::regular_file : sys::fs::file_type::directory_file;
    file->facts = vfs::Status(path, {0, id}, {}, 0, 0, size, type, sys::fs::all_read);
    file->bytes = StringRef(start, size);
    return std::move(file);
  }
  ErrorOr<vfs::Status> status(const Twine &name) override {
    return (*openFileForRead(name))->status();
  }
  vfs::directory_iterator dir_begin(const Twine &, std::error_code &) override { return {}; }
  std::error_code setCurrentWorkingDirectory(const Twine &) override { return {}; }
  ErrorOr<std::string> getCurrentWorkingDirectory() const override { return std::string("/"); }
};

// Clang crashes if a block captures a `const sampler_t`, which it tries to fold into the block. So
// such variables lose their `const` once they have been checked.
struct UnfoldSamplers : clang::ASTConsumer {
  static void visit(clang::Decl *declaration) {
    auto *variable = dyn_cast<clang::VarDecl>(declaration);
    if (variable && variable->isLocalVarDecl() && variable->hasLocalStorage() &&
        variable->getType()->isSamplerT())
      variable->setType(variable->getASTContext().OCLSamplerTy);
    if (auto *scope = dyn_cast<clang::DeclContext>(declaration))
      for_each(scope->decls(), visit);
  }
  bool HandleTopLevelDecl(clang::DeclGroupRef declarations) override {
    for_each(declarations, visit);
    return true;
  }
};

// Clang emits the body of an `inline` function only if it may inline it, since C asks for a second
// definition elsewhere. No OpenCL program has one.
struct IgnoreNoInline : clang::ASTConsumer {
  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group)
      declaration->dropAttr<clang::NoInlineAttr>();
    return true;
  }
};

// Clang crashes on a block in parentheses, as a macro's argument often is. So they are removed.
struct UnwrapBlocks : clang::ASTConsumer {
  static void visit(clang::Stmt *&statement) {
    if (!statement)
      return;
    if (auto *wrapped = dyn_cast<clang::ParenExpr>(statement))
      if (wrapped->getType()->isBlockPointerType())
        statement = wrapped->IgnoreParens();
    auto *block = dyn_cast<clang::BlockExpr>(statement);
    for_each((block ? block->getBody() : statement)->children(), visit);
  }
  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group) {
      clang::Stmt *body = declaration->getBody();
      auto *variable = dyn_cast<clang::VarDecl>(declaration);
      visit(variable && variable->hasInit() ? *variable->getInitAddress() : body);
    }
    return true;
  }
};

// The text of an `asm` statement is its *template*. In an *extended* statement, which has a colon,
// `%` starts an operand and `%%` stands for `%`. A *simple* statement's template is used as it is.
//
// PTX's registers have names such as `%laneid`. NVIDIA's compiler lets a template spell them so,
// and Clang refuses any but `%%laneid` as soon as it has parsed the statement. So this doubles
// those signs in the tokens, on their way from the preprocessor to the parser.
class EscapeRegisters {
  clang::Preprocessor &preprocessor;
  unsigned tokens_for_parser = 0;
  bool is_in_template = false;
  // A template may be several string literals, so this lasts from one to the next.
  bool is_after_percent = false;

  // One letter before an operand's number or `[name]` is a modifier, as in `%r1`.
  static bool names_register(StringRef rest) {
    bool is_modifier = rest.size() > 1 && (clang::isDigit(rest[1]) || rest[1] == '[');
    return clang::isAsciiIdentifierStart(rest[0]) && !is_modifier;
  }

  void escape(clang::Token &literal) {
    std::string text = preprocessor.getSpelling(literal), escaped = "\"";
    if (text.front() != '"')
      return;
    for (size_t at = 1; at + 1 < text.size(); at++) {
      if (is_after_percent && names_register(StringRef(text).substr(at)))
        escaped += '%';
      is_after_percent = !is_after_percent && text[at] == '%';
      escaped += text[at];
    }
    escaped += '"';
    if (escaped != text)
      preprocessor.CreateString(escaped, literal, literal.getLocation(), literal.getLocation());
  }

public:
  explicit EscapeRegisters(clang::Preprocessor &preprocessor) : preprocessor(preprocessor) {}

  void edit(clang::Token &token) {
    // The preprocessor does not count the tokens that it reads for directives and macros.
    unsigned count = preprocessor.getTokenCount();
    if (std::exchange(tokens_for_parser, count) == count)
      return;
    if (token.is(clang::tok::kw_asm)) {
      is_in_template = true;
      is_after_percent = false;
    } else if (token.isOneOf(clang::tok::colon, clang::tok::coloncolon, clang::tok::r_paren)) {
      is_in_template = false;
    } else if (is_in_template && token.is(clang::tok::string_literal)) {
      escape(token);
    }
  }
};

// Checks and edits each `asm` statement once it has been parsed.
class AdjustAssembly : public clang::ASTConsumer {
  clang::ASTContext &context;

  // PTX's carry flag is not an operand, so LLVM would move, merge or drop the statements that set
  // or read it. `volatile` keeps them in the order written.
  static void keep_carries(clang::GCCAsmStmt &assembly) {
    std::string text = assembly.getAsmString();
    for (const char *mark : {".cc.", "addc.", "subc.", "madc."})
      if (StringRef(text).contains(mark))
        assembly.setVolatile(true);
  }

  // `EscapeRegisters` cannot know yet that a statement will turn out to be simple. This undoes its
  // work there. PTX itself never has `%%`.
  void unescape(clang::GCCAsmStmt &assembly) const {
    std::string text = assembly.getAsmString();
    for (size_t at = text.find("%%"); at != std::string::npos; at = text.find("%%", at + 1))
      text.erase(at, 1);
    assembly.setAsmStringExpr(
        clang::StringLiteral::Create(context, text, clang::StringLiteralKind::Ordinary, false,
                                     context.getStringLiteralArrayType(context.CharTy, text.size()),
                                     assembly.getAsmStringExpr()->getBeginLoc()));
  }

  // LLVM would spread such an operand over several registers, of which the template names only the
  // first, or else crash. An integer is let through, since its low part is often what is meant.
  void check_width(StringRef constraint, const clang::Expr &operand) const {
    unsigned bits = StringSwitch<unsigned>(constraint.ltrim("=+&"))
                        .Cases({"c", "h"}, 16)
                        .Cases({"r", "f"}, 32)
                        .Cases({"l", "d"}, 64)
                        .Default(0);
    clang::QualType type = operand.getType();
    if (!bits || !(type->isVectorType() || type->isFloatingType()) ||
        context.getTypeSize(type) <= bits)
      return;
    clang::DiagnosticsEngine &log = context.getDiagnostics();
    unsigned error = log.getCustomDiagID(
        clang::DiagnosticsEngine::Error,
        "an operand of type %0 does not fit the %1-bit register of constraint '%2'");
    log.Report(operand.getExprLoc(), error) << type.getUnqualifiedType() << bits << constraint;
  }

  void check_operands(const clang::GCCAsmStmt &assembly) const {
    // With no instructions it only restrains the optimiser, and any constraint will do.
    if (StringRef(assembly.getAsmString()).trim().empty())
      return;
    for (unsigned index = 0; index < assembly.getNumOutputs(); index++)
      check_width(assembly.getOutputConstraint(index), *assembly.getOutputExpr(index));
    for (unsigned index = 0; index < assembly.getNumInputs(); index++)
      check_width(assembly.getInputConstraint(index), *assembly.getInputExpr(index));
  }

  void visit(clang::Stmt *statement) const {
    if (!statement)
      return;
    if (auto *assembly = dyn_cast<clang::GCCAsmStmt>(statement)) {
      check_operands(*assembly);
      keep_carries(*assembly);
      if (assembly->isSimple())
        unescape(*assembly);
    }
    auto *block = dyn_cast<clang::BlockExpr>(statement);
    for (clang::Stmt *child : (block ? block->getBody() : statement)->children())
      visit(child);
  }

public:
  explicit AdjustAssembly(clang::ASTContext &context) : context(context) {}

  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group)
      visit(declaration->getBody());
    return true;
  }
};

// A few macros can stand for more tokens than memory holds, and Clang's time grows as the square of
// the depth of its scopes. It cannot be stopped midway, so past a limit the process ends.
struct EnforceLimits : clang::PPCallbacks {
  Host host;
  clang::CompilerInstance &clang;
  uint64_t tokens = 0;

  EnforceLimits(Host host, clang::CompilerInstance &clang) : host(host), clang(clang) {}

  static EnforceLimits &on(clang::CompilerInstance &clang, Host host) {
    auto limits = std::make_unique<EnforceLimits>(host, clang);
    EnforceLimits &installed = *limits;
    clang.getPreprocessor().addPPCallbacks(std::move(limits));
    return installed;
  }
  void add(const clang::Token &token) {
    if (++tokens > host.most_tokens)
      give_up(token, host.most_tokens, "tokens, with its macros expanded,");
    const clang::Scope *scope = clang.hasSema() ? clang.getSema().getCurScope() : nullptr;
    if (scope && scope->getDepth() > host.most_scopes)
      give_up(token, host.most_scopes, "nested scopes");
  }
  void give_up(const clang::Token &token, uint64_t limit, const char *what) const {
    const clang::SourceManager &sources = clang.getSourceManager();
    std::string why = "the program passes the limit of " + std::to_string(limit) + " " + what +
                      " at " + sources.getExpansionLoc(token.getLocation()).printToString(sources);
    host.give_up(why.data(), why.size());
  }
  // An expansion counts as a token, since it may yield none.
  void MacroExpands(const clang::Token &name, const clang::MacroDefinition &, clang::SourceRange,
                    const clang::MacroArgs *) override {
    add(name);
  }
};

// Unlike Clang's own actions, this needs none of its optimiser or back-end drivers.
struct EmitModule : clang::ASTFrontendAction {
  LLVMContext &context;
  Host host;
  clang::CodeGenerator *generator = nullptr;
  std::unique_ptr<Module> module;

  EmitModule(LLVMContext &context, Host host) : context(context), host(host) {}

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &clang,
                                                        StringRef name) override {
    clang::Preprocessor &preprocessor = clang.getPreprocessor();
    // The limits also count the tokens of directives, and of arguments that are expanded before
    // their macro.
    preprocessor.setPreprocessToken(true);
    preprocessor.setTokenWatcher(
        [&limits = EnforceLimits::on(clang, host),
         registers = EscapeRegisters(preprocessor)](const clang::Token &token) mutable {
          limits.add(token);
          // This is the preprocessor's own variable, which it returns to the parser next.
          registers.edit(const_cast<clang::Token &>(token));
        });
    if (host.older_keywords)
      for (const char *keyword : {"generic", "pipe"})
        preprocessor.getIdentifierInfo(keyword)->revertTokenIDToIdentifier();
    auto made = clang::CreateLLVMCodeGen(clang, name, context);
    generator = made.get();
    std::vector<std::unique_ptr<clang::ASTConsumer>> in_turn;
    in_turn.push_back(std::make_unique<UnfoldSamplers>());
    in_turn.push_back(std::make_unique<IgnoreNoInline>());
    in_turn.push_back(std::make_unique<UnwrapBlocks>());
    in_turn.push_back(std::make_unique<AdjustAssembly>(clang.getASTContext()));
    in_turn.push_back(std::move(made));
    return std::make_unique<clang::MultiplexConsumer>(std::move(in_turn));
  }
  void EndSourceFileAction() override {
    if (generator)
      module = generator->ReleaseModule();
  }
};

} // namespace

extern "C" Module *sluice_run_clang(const char *const *arguments, size_t count, Host host,
                                    LLVMContext *context, bool *used_time) {
  std::string log;
  raw_string_ostream stream(log);
  clang::CompilerInstance clang;
  clang.setVirtualFileSystem(makeIntrusiveRefCnt<HostFiles>(host));
  // Diagnostics are set up twice: to report errors in the arguments, and then to follow those
  // arguments, such as `-Werror`.
  auto report_to_log = [&] {
    clang.createDiagnostics(new clang::TextDiagnosticPrinter(stream, clang.getDiagnosticOpts()));
  };
  report_to_log();
  EmitModule action(*context, host);
  if (clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(), {arguments, count},
                                                clang.getDiagnostics())) {
    report_to_log();
    clang.setVerboseOutputStream(nulls());
    if (!clang.ExecuteAction(action))
      action.module.reset();
  }
  *used_time = clang.hasPreprocessor() && clang.getPreprocessor().SawDateOrTime();
  host.log(host.self, log.data(), log.size());
  return action.module.release();
}
