# Reads a script on standard input and prints a JSON digest of its syntax tree.
# Nothing in it is run.
$ErrorActionPreference = 'Stop'
[Console]::InputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)
$problems = $null
$source = [Console]::In.ReadToEnd()
$tree = [Management.Automation.Language.Parser]::ParseInput($source, [ref]$null, [ref]$problems)

function Get-Words($node) {
    switch ($node.GetType().Name) {
        'ArrayLiteralAst' { foreach ($item in $node.Elements) { Get-Words $item }; return }
        'CommandParameterAst' {
            @{ text = '-' + $node.ParameterName; kind = 'parameter' }
            if ($node.Argument) { Get-Words $node.Argument }
            return
        }
        'StringConstantExpressionAst' { return @{ text = $node.Value; kind = 'literal' } }
        'ConstantExpressionAst' { return @{ text = $node.Extent.Text; kind = 'literal' } }
        'ScriptBlockExpressionAst' { return @{ text = $node.Extent.Text; kind = 'block' } }
    }
    @{ text = $node.Extent.Text; kind = 'computed' }
}

$commands = [Collections.ArrayList]::new()
$redirections = [Collections.ArrayList]::new()
$assigned = [Collections.ArrayList]::new()
$kinds = [Collections.Generic.HashSet[string]]::new()
foreach ($node in $tree.FindAll({ $true }, $true)) {
    $kind = $node.GetType().Name
    $null = $kinds.Add($kind)
    if ($kind -eq 'CommandAst') {
        $null = $commands.Add(@{
            text  = $node.CommandElements.Extent.Text -join ' '
            words = @(foreach ($element in $node.CommandElements) { Get-Words $element })
            piped = $node.Parent.PipelineElements.Count -gt 1 -and
                $node.Parent.PipelineElements[0] -ne $node
        })
    } elseif ($kind -eq 'FileRedirectionAst') {
        $null = $redirections.AddRange(@(Get-Words $node.Location))
    } elseif ($kind -eq 'AssignmentStatementAst') {
        $null = $assigned.Add($node.Left.Extent.Text)
    } elseif ($kind -eq 'ForEachStatementAst') {
        $null = $assigned.Add($node.Variable.Extent.Text)
    } elseif ($kind -eq 'VariableExpressionAst' -and $node.VariablePath.IsDriveQualified -and
        $node.VariablePath.DriveName -ne 'env') {
        $null = $kinds.Add('DriveVariable')
    }
}
if ($tree.ScriptRequirements) { $null = $kinds.Add('Requires') }

ConvertTo-Json -Compress -Depth 6 @{
    errors       = @(foreach ($problem in $problems) { $problem.Message })
    commands     = $commands
    redirections = $redirections
    assigned     = $assigned
    kinds        = @($kinds)
}
